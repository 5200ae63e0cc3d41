// Paints pictures into buffers, and remembers what each buffer holds so as to paint little.
#pragma once

#include "memory.h"

// Paints a frame of the named scene.
void picture_paint_scene(struct buffer *buffer, const char *name, uint32_t number);

// Paints rows with no padding, of the buffer's size: BGRx, or `packed` in the buffer's format.
void picture_paint_pixels(struct buffer *buffer, const uint8_t *pixels, bool packed);

// The scene of this name and size. It lasts until another is asked for.
const struct scene *picture_scene(const char *name, int width, int height);
