// How a frame's buffer maps to the stream: crop, turn upright, scale, centre.
#pragma once

#include "picture/frame.h"
#include "picture/paint_params.h"

// Has no padding, so two can be compared with memcmp.
struct view {
    struct axes source;
    struct rect content;
    int width, height; // of the stream
};

struct axes upright_axes(struct rect crop, int transform);

// A width of 0 asks for the source's own size. Odd sizes lose their last column or row.
struct view view_of(const struct frame *frame, int width, int height);

// The rectangle of the buffer, turned upright. It may reach outside the picture.
struct rect view_upright(const struct view *view, struct rect in_buffer);

// The stream's pixels that depend on a rectangle of the buffer.
struct rect view_damage(const struct view *view, struct rect in_buffer);

// Scaling averages the source over each output pixel, or over one source pixel when that is
// larger, which makes it bilinear. A span is that stretch along one axis, in units of
// 1 / (2 * output size) source pixels, so that all of it is exact in integers.
struct span {
    int start, end, unit;
};

static inline struct span span_of(int position, int source_size, int output_size)
{
    int centre = (2 * position + 1) * source_size, reach = max_int(source_size, output_size);
    return (struct span){max_int(centre - reach, 0),
                         min_int(centre + reach, 2 * source_size * output_size), 2 * output_size};
}

static inline int span_first(struct span span)
{
    return span.start / span.unit;
}

static inline int span_last(struct span span)
{
    return (span.end - 1) / span.unit;
}

// The share of one source pixel. The shares from first to last add up to 1.
static inline float span_share(struct span span, int pixel)
{
    int covered =
        min_int((pixel + 1) * span.unit, span.end) - max_int(pixel * span.unit, span.start);
    return (float)covered / (float)(span.end - span.start);
}
