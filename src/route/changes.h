// Finds what changed in a frame in shared memory when the desktop does not say, by comparing it
// with a copy of the frame before.
#pragma once

#include "picture/frame.h"

// Starts zeroed.
struct change_finder {
    uint8_t *copy; // of the crop, with no padding
    int width, height;
    int busy_frames;
    enum {
        COPY_USELESS,
        COPY_EXACT,
        COPY_SAMPLED, // everything is moving: only some rows are kept, to notice when that ends
    } state;
};

void change_finder_finish(struct change_finder *finder);

// The next frame does not follow from the last.
void change_finder_reset(struct change_finder *finder);

// Sees every frame. Where `damage` is the whole picture, cuts it down to the tiles that differ.
void change_finder_narrow(struct change_finder *finder, const struct frame *frame,
                          struct region *damage);
