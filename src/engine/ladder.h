// Picks the route and the encoder, and steps down when one fails: to the next modifier, then the
// next route, then shared memory, and through the encoders. Each step leaves a reason.
//
// For the capture thread, while nothing is encoding. A function that returns false has run out of
// candidates: the settings cannot work here.
#pragma once

#include "engine/chain.h"
#include "engine/protocol.h"

enum {
    ROUTES_MAX = 4
};

struct ladder {
    const struct config *config;
    struct chain chain;
    struct verdicts skipped;

    // Kept apart, since they may not hold any more once the size or the source is another.
    struct verdicts lasting;
    int width, height;

    struct dmabuf_kinds offered, accepted;
    struct {
        struct modifiers refused; // at an import
        struct error refusal;
        unsigned avoided; // slot memory that the encoder would not take from this route
    } routes[ROUTES_MAX];
};

// Finds the first encoder that a test frame goes through, and opens a forced route.
bool ladder_init(struct ladder *ladder, const struct config *config, const struct verdicts *avoid,
                 struct error *error);
void ladder_finish(struct ladder *ladder);

// Sets `accepted` to those of the source's dmabufs that the best route takes.
bool ladder_negotiate(struct ladder *ladder, const struct dmabuf_kinds *offered,
                      struct error *error);

// Opens the chain's route for frames like this one, in a stream of this size. Sets `*usable` to
// false when the source has to be asked for other buffers first.
bool ladder_pick(struct ladder *ladder, const struct buffer *buffer, int width, int height,
                 bool *usable, struct error *error);

// Something in the chain failed before its first packet. The next pick does without it.
void ladder_blame_import(struct ladder *ladder, const struct buffer *buffer,
                         const struct error *error);
void ladder_blame_route(struct ladder *ladder, const struct error *error);
void ladder_blame_encoder(struct ladder *ladder, const struct error *error);
