// The integer kernel for 8-bit pixels to NV12.
#pragma once

#include "picture/colour.h"

// Two rows of pixels, at any alignment, and where their samples go.
struct row_pair {
    const uint8_t *upper, *lower;
    uint8_t *upper_luma, *lower_luma, *chroma;
};

// Converts the columns from `start` to before `end`, both even.
typedef void plain_kernel(const struct row_pair *rows, int start, int end,
                          const struct fixed_weights *weights);

plain_kernel plain_portable;

// The fastest one that this processor runs. All give the same bytes.
plain_kernel *plain_best(void);
