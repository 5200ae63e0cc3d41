// Conversion in floating point, for all that the integer kernel leaves: scaling, turning, bars,
// 10 bits and 4:4:4. And the cursor, which is blended with the same arithmetic.
#pragma once

#include "base/limits.h"
#include "picture/slot.h"
#include "picture/sprite.h"

// Premultiplied RGBA, 0..1.
typedef float rgba __attribute__((vector_size(16)));

// Working memory, of which only as much is touched as the picture is wide.
struct row_buffers {
    rgba source[PICTURE_MAX];
    rgba rows[2][PICTURE_MAX];
    struct column {
        int first, last;
        float first_share, inner_share, last_share;
    } columns[PICTURE_MAX];
};

// `area` has even edges and lies within the picture.
void general_convert(const struct slot *slot, struct rect area, const struct frame *frame,
                     const struct paint_params *params, struct row_buffers *buffers);

void general_blend(const struct slot *slot, const struct sprite *sprite,
                   const struct paint_params *params, struct row_buffers *buffers);
