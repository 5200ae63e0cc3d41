// The one reference that every kernel and shader is held to: slow, in double precision, and
// written from the definitions instead of from the kernels.
#pragma once

#include "picture/frame.h"
#include "picture/slot.h"

// Three planes of samples, each with `width` of them in a row.
struct planes {
    int width, height;
    uint16_t *samples[3];
};

// `frame` is in shared memory. The size of `format` is the stream's; `fixed_size` says that it was
// asked for, instead of following from the frame. Free `samples[0]`.
struct planes reference_paint(const struct frame *frame, const struct cursor *cursor,
                              struct slot_format format, bool fixed_size);

// The same from a slot's bytes.
struct planes planes_of(const uint8_t *bytes, const struct slot_layout *layout);
