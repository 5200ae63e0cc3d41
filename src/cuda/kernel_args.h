// The one argument of each kernel in kernels.cu.
#pragma once

#include "picture/colour.h"

// The threads of all but `paint` take 8x2 pixels, with 16-byte loads.
enum {
    PLAIN_BLOCK_WIDTH = 8
};

struct paint_args {
    struct paint_params params;
    uint64_t surface, mirror, previous, target, patch, sprite;
    int luma[3], blue_chroma[3], red_chroma[3], luma_offset; // as in struct fixed_weights
};

struct mirror_copy {
    uint64_t surface, staging; // one of them; `staging` is laid out as the mirror is
    uint64_t mirror;
    uint64_t changed_tiles; // 0: nothing is compared
};

struct copy_args {
    struct paint_params params;
    struct mirror_copy memory;
};
