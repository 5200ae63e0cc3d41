// All that one run of the paint kernel needs to know. Read by C, CUDA and GLSL: the members come
// in groups of 16 bytes, so that GLSL's std140 lays them out as C does.
#ifndef PICTURE_PAINT_PARAMS_H
#define PICTURE_PAINT_PARAMS_H

#include "picture/rect.h"

#ifndef STRUCT // GLSL defines it away
#define STRUCT struct
#endif

// A kernel thread paints a block of 4x2 pixels, so that it writes whole words in every plane.
#define BLOCK_WIDTH 4
#define BLOCK_HEIGHT 2
#define GROUP_THREADS 256
#define TILE_SHIFT 4

// What a run does.
#define PAINT_FROM_SLOT 0 // the previous one, with its cursor taken out again
#define PAINT_FROM_BUFFER 1
#define PAINT_FROM_MIRROR 2
// The areas are the mirror's, `source` has the crop's corner and size, and the patch takes a flag
// for each tile that changes.
#define COPY_TO_MIRROR 3

// From red, green and blue in 0..1 to one sample.
struct weights {
    float red, green, blue, offset;
};

// Where the upright picture lies in the buffer: its pixel (u, v) is at origin + u * across +
// v * down.
struct axes {
    int origin_x, origin_y, across_x, across_y;
    int down_x, down_y, width, height;
};

struct paint_params {
    STRUCT rect areas[REGION_RECTS]; // whole tiles, which do not overlap
    int area_count;
    int task;
    int depth, full_chroma;

    int width, height, pitch, rows; // of the slots
    STRUCT weights luma, blue_chroma, red_chroma;

    int source_bits, red_shift, green_shift, blue_shift;
    STRUCT axes source;
    STRUCT rect content; // where the source goes in the slot; the rest is black

    // The patch keeps the pixels under the cursor, laid out like a small slot. It has two halves,
    // so that one run can read the old pixels and save the new ones.
    STRUCT rect cursor, saved_before, saved_now;
    int patch_pitch, patch_rows, patch_row_before, patch_row_now;

    int mirror_pitch, unused_a, unused_b, unused_c; // in pixels
};

#endif
