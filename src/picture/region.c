#include "picture/region.h"

static int64_t area(struct rect rect)
{
    return (int64_t)rect.width * rect.height;
}

static struct rect bounds(struct rect a, struct rect b)
{
    return rect_between(min_int(a.x, b.x), min_int(a.y, b.y), max_int(a.x + a.width, b.x + b.width),
                        max_int(a.y + a.height, b.y + b.height));
}

struct rect rect_intersect(struct rect a, struct rect b)
{
    struct rect common =
        rect_between(max_int(a.x, b.x), max_int(a.y, b.y), min_int(a.x + a.width, b.x + b.width),
                     min_int(a.y + a.height, b.y + b.height));
    return rect_is_empty(common) ? (struct rect){0} : common;
}

struct rect rect_align(struct rect rect, int step)
{
    if (rect_is_empty(rect))
        return (struct rect){0};
    return rect_between(align_down(rect.x, step), align_down(rect.y, step),
                        align_up(rect.x + rect.width, step), align_up(rect.y + rect.height, step));
}

// The rectangle that `rect` has to be joined with: one that it overlaps or continues, or in a
// full region the one that wastes least. -1 when it can stand alone.
static int find_partner(const struct region *region, struct rect rect)
{
    int cheapest = -1;
    int64_t least = INT64_MAX;
    for (int i = 0; i < region->count; i++) {
        struct rect other = region->rects[i];
        int64_t waste = area(bounds(rect, other)) - area(rect) - area(other);
        if (waste == 0 || !rect_is_empty(rect_intersect(rect, other)))
            return i;
        if (waste < least) {
            least = waste;
            cheapest = i;
        }
    }
    return region->count == REGION_RECTS ? cheapest : -1;
}

void region_add(struct region *region, struct rect rect)
{
    if (rect_is_empty(rect))
        return;
    for (int partner; (partner = find_partner(region, rect)) >= 0;) {
        rect = bounds(rect, region->rects[partner]);
        region->rects[partner] = region->rects[--region->count];
    }
    region->rects[region->count++] = rect;
}

void region_merge(struct region *region, const struct region *other)
{
    for (int i = 0; i < other->count; i++)
        region_add(region, other->rects[i]);
}

int64_t region_area(const struct region *region)
{
    int64_t total = 0;
    for (int i = 0; i < region->count; i++)
        total += area(region->rects[i]);
    return total;
}
