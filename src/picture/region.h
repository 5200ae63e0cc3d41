// A set of pixels, as a few rectangles that never overlap. It may cover more than was added,
// never less.
#pragma once

#include "base/util.h"
#include "picture/rect.h"

struct region {
    int count;
    struct rect rects[REGION_RECTS];
};

static inline bool rect_is_empty(struct rect rect)
{
    return rect.width <= 0 || rect.height <= 0;
}

static inline bool rect_equal(struct rect a, struct rect b)
{
    return a.x == b.x && a.y == b.y && a.width == b.width && a.height == b.height;
}

static inline struct rect rect_between(int left, int top, int right, int bottom)
{
    return (struct rect){left, top, right - left, bottom - top};
}

// All zero when they do not meet.
struct rect rect_intersect(struct rect a, struct rect b);

// Grows to the next multiples of `step`, a power of two.
struct rect rect_align(struct rect rect, int step);

void region_add(struct region *region, struct rect rect);
void region_merge(struct region *region, const struct region *other);
int64_t region_area(const struct region *region);
