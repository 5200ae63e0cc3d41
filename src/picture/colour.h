// The colour arithmetic. Every kernel takes its numbers from here.
#pragma once

#include "picture/paint_params.h"
#include "picture/slot.h"

// Fills in the three sets of weights.
void colour_set_weights(struct paint_params *params, const struct slot_format *format);

// The same for the integer kernels, which take 8-bit pixels to 8-bit samples: a weight for each
// byte of a pixel, in units of 1 / 2^FIXED_SHIFT.
enum {
    FIXED_SHIFT = 15,
    FIXED_CHROMA_OFFSET = 128
};
struct fixed_weights {
    int16_t luma[4], blue_chroma[4], red_chroma[4];
    int luma_offset;
};

struct fixed_weights colour_fixed_weights(const struct paint_params *params);
