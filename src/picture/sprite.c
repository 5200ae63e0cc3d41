#include "picture/sprite.h"

#include <math.h>

static int scaled(int value, int output_size, int source_size)
{
    return (int)lround((double)value * output_size / source_size);
}

// The cursor's rectangle in the stream, before it is cut to size.
static struct rect full_place(const struct cursor *cursor, const struct view *view)
{
    struct rect place =
        view_upright(view, (struct rect){cursor->x, cursor->y, cursor->width, cursor->height});
    struct rect content = view->content;
    int width = view->source.width, height = view->source.height;
    return (struct rect){content.x + scaled(place.x, content.width, width),
                         content.y + scaled(place.y, content.height, height),
                         clamp_int(scaled(place.width, content.width, width), 1, PICTURE_MAX),
                         clamp_int(scaled(place.height, content.height, height), 1, PICTURE_MAX)};
}

struct rect sprite_place(const struct cursor *cursor, const struct view *view)
{
    struct rect place = full_place(cursor, view);
    place.width = min_int(place.width, CURSOR_MAX);
    place.height = min_int(place.height, CURSOR_MAX);
    return place;
}

// The bitmap's own axes: it is turned as the picture is.
static struct axes bitmap_axes(const struct cursor *cursor, const struct view *view)
{
    struct axes axes = view->source;
    axes.origin_x = axes.across_x + axes.down_x < 0 ? cursor->width - 1 : 0;
    axes.origin_y = axes.across_y + axes.down_y < 0 ? cursor->height - 1 : 0;
    axes.width = axes.across_x ? cursor->width : cursor->height;
    axes.height = axes.across_x ? cursor->height : cursor->width;
    return axes;
}

static uint32_t average(const struct cursor *cursor, const struct axes *axes, struct span across,
                        struct span down)
{
    float sums[4] = {0};
    for (int v = span_first(down); v <= span_last(down); v++) {
        for (int u = span_first(across); u <= span_last(across); u++) {
            int x = axes->origin_x + u * axes->across_x + v * axes->down_x;
            int y = axes->origin_y + u * axes->across_y + v * axes->down_y;
            uint32_t pixel = cursor->pixels[y * cursor->width + x];
            float share = span_share(across, u) * span_share(down, v);
            for (int channel = 0; channel < 4; channel++)
                sums[channel] += share * (float)(pixel >> 8 * channel & 0xff);
        }
    }
    uint32_t pixel = 0;
    for (int channel = 0; channel < 4; channel++)
        pixel |= (uint32_t)lroundf(sums[channel]) << 8 * channel;
    return pixel;
}

void sprite_draw(struct sprite *sprite, const struct cursor *cursor, const struct view *view)
{
    if (!sprite->pixels)
        sprite->pixels = allocate(SPRITE_MAX_SIZE);
    struct rect full = full_place(cursor, view), cut = sprite_place(cursor, view);
    struct axes axes = bitmap_axes(cursor, view);
    sprite->width = cut.width;
    sprite->height = cut.height;
    for (int y = 0; y < sprite->height; y++) {
        struct span down = span_of(y, axes.height, full.height);
        for (int x = 0; x < sprite->width; x++)
            sprite->pixels[y * sprite->width + x] =
                average(cursor, &axes, span_of(x, axes.width, full.width), down);
    }
}

void sprite_finish(struct sprite *sprite)
{
    free(sprite->pixels);
    *sprite = (struct sprite){0};
}
