// The one argument of each kernel in kernels.cu.
#pragma once

#include "picture/colour.h"

struct paint_args {
    struct paint_params params;
    uint64_t mirror, previous, target, patch, sprite;
};

// The integer kernel's thread converts 8x2 pixels, with 16-byte loads.
enum {
    PLAIN_BLOCK_WIDTH = 8
};

struct convert_plain_args {
    struct rect areas[REGION_RECTS];
    int area_count;
    int luma[3], blue_chroma[3], red_chroma[3], luma_offset; // as in struct fixed_weights
    uint64_t source, target; // the picture's first pixel is 16-byte aligned, and so is its pitch
    int source_pitch, pitch, rows;
};

// The thread compares 8x2 pixels too. `source` is laid out as the mirror is.
struct copy_to_mirror_args {
    struct rect areas[REGION_RECTS];
    int area_count;
    uint64_t source, mirror, changed_tiles;
    int pitch; // in pixels
};
