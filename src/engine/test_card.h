// A picture to try routes and encoders with, where there is no desktop to give one.
#pragma once

#include "engine/chain.h"

// Upright bars of these colours, as 0xRRGGBB, over a grey texture that gives an encoder work.
enum {
    CARD_BARS = 8
};
extern const uint32_t card_colours[CARD_BARS];

struct test_card {
    struct buffer buffer;
    struct frame frame;
};

// In shared memory. Each `phase` has the bars one further to the left, and the texture scrolled.
// It needs finishing even after a failure, and after any converter has forgotten its buffer.
bool test_card_init(struct test_card *card, int width, int height, int phase, struct error *error);
void test_card_finish(struct test_card *card);

// Paints the card, or with none just the cursor.
bool test_card_paint(struct test_card *card, const struct cursor *cursor,
                     struct converter *converter, struct error *error);

// Sends one frame through the chain's encoder, which it stops again. The route becomes `cpu`.
bool test_card_try_encoder(struct chain *chain, struct slot_format format, int bitrate, double fps,
                           struct error *error);

// Sets the chain's encoder, on the first card where a small frame goes through it.
bool test_card_prove_encoder(struct chain *chain, const struct encoder_type *type,
                             struct error *error);
