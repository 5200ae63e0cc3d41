// Scripted screens. A frame depends on nothing but the scene, its size and the frame's number.
// Pixels are BGRx, and x is 0. This file needs only the C library, so benchmarks can link it.
//
//   numbered  Colour bars. Stripes at the top, middle and bottom each carry the number.
//   motion    A screen of text, all of which scrolls. A stripe at the top carries the number.
//   paging    The same in leaps, so that even a small picture takes many bits.
//   noise     Random pixels in such leaps, which take any bitrate.
//   desktop   Motion inside a 400x240 window in the middle of a screen of still text.
//   still     A screen of text, the same for every number.
//
// A stripe is 16 rows of 16 equal cells, white for 1 and black for 0, the lowest bit first.
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    SCENE_MAX_CHANGES = 3
};

struct scene;

struct area {
    int x, y, width, height;
};

// Returns NULL for an unknown name, or when there is no memory.
struct scene *scene_create(const char *name, int width, int height);
void scene_destroy(struct scene *scene);

// Paints a whole frame.
void scene_paint(const struct scene *scene, uint32_t number, uint8_t *pixels, size_t stride);

// Turns any other frame of the scene into this one, touching only what scene_changes names.
void scene_update(const struct scene *scene, uint32_t number, uint8_t *pixels, size_t stride);

// Gives the areas in which frames differ, and returns how many there are.
size_t scene_changes(const struct scene *scene, struct area areas[SCENE_MAX_CHANGES]);
