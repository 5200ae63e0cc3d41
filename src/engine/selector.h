// Picks the route and the encoder, and steps down when one fails: to the next modifier, then the
// next route, then shared memory, and through the encoders. Each step leaves a reason. What has to
// outlast the engine is kept by the daemon, in stream/fallback.c.
//
// For the capture thread.
#pragma once

#include "engine/chain.h"
#include "engine/protocol.h"

enum {
    ROUTES_MAX = 5
};

struct selector {
    const struct config *config;
    struct chain chain; // has the route, which the streams borrow, and the encoder that it suits
    struct skip_list skipped;
    struct video_format format; // that they were last picked for

    // The part of `skipped` that holds for any stream, and the part that holds for any in the
    // format that the encoder was proven with.
    struct skip_list avoided, lasting;
    struct codec_format proven;

    struct dmabuf_kinds offered, accepted;
    struct {
        struct modifiers refused; // at an import
        struct error refusal;
        unsigned avoided; // slot memory that the encoder would not take from this route
        const struct encoder_type *examined; // with it, since the format or the memory changed
    } routes[ROUTES_MAX];
};

// Finds the first encoder that a test frame goes through, and opens a forced route. This and
// selector_negotiate report their choice, and end the process if nothing is left.
void selector_init(struct selector *selector, const struct config *config,
                   struct codec_format codec_format, const struct skip_list *avoid);
void selector_finish(struct selector *selector);
void selector_report_pick(const struct selector *selector);

// These may replace the route, so no stream may be running.

// Sets `accepted` to those of the source's dmabufs that the best route takes.
void selector_negotiate(struct selector *selector, const struct dmabuf_kinds *offered);

// Opens the route for frames like this one, in a stream of this format; false if nothing is left.
// Sets `*usable` to false when the source has to be asked for other buffers first.
bool selector_pick(struct selector *selector, const struct buffer *buffer,
                   const struct video_format *format, bool *usable, struct error *error);

// Something failed before that stream's first packet. The next pick does without it.
void selector_reject_import(struct selector *selector, const struct buffer *buffer,
                            const struct error *error);
void selector_reject_route(struct selector *selector, const struct error *error);
void selector_reject_encoder(struct selector *selector, const struct error *error);

// These are for a stream that takes the route as it is. Its own list starts as this, and gets each
// encoder that fails.
struct skip_list selector_skipped_for(const struct selector *selector,
                                      struct codec_format codec_format);
const struct encoder_type *selector_next_encoder(const struct selector *selector,
                                                 const struct skip_list *skipped,
                                                 struct error *error);
// If it cannot, the next negotiation opens one that can.
bool selector_route_can_feed(struct selector *selector, const struct encoder_type *encoder);
