// The cursor's bitmap as it appears in the stream: upright and scaled with the picture.
#pragma once

#include "base/limits.h"
#include "picture/view.h"

enum {
    SPRITE_MAX_SIZE = CURSOR_MAX * CURSOR_MAX * PIXEL_BYTES
};

struct sprite {
    int width, height; // at most CURSOR_MAX: a cursor enlarged beyond that is cut
    uint32_t *pixels;  // as in struct cursor
};

// `sprite` starts zeroed and keeps its memory from call to call.
void sprite_draw(struct sprite *sprite, const struct cursor *cursor, const struct view *view);
void sprite_finish(struct sprite *sprite);

// Where the sprite lies in the stream. It may reach outside.
struct rect sprite_place(const struct cursor *cursor, const struct view *view);

static inline size_t sprite_size(const struct sprite *sprite)
{
    return (size_t)sprite->width * sprite->height * PIXEL_BYTES;
}
