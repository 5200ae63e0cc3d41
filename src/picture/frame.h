// What a desktop sends. Capture has checked every number in here against the memory behind it.
#pragma once

#include "picture/pixel_format.h"
#include "picture/slot.h"

enum {
    DMABUF_PLANES = 4
};

struct dmabuf_plane {
    int fd;
    uint32_t offset, stride;
};

// One buffer of the desktop's pool. It comes round again and again, and does not change.
struct buffer {
    enum pixel_format format;
    int width, height;
    enum colour_matrix matrix; // that goes with its primaries and transfer

    int plane_count; // 0: shared memory
    struct dmabuf_plane planes[DMABUF_PLANES];
    uint64_t modifier;

    void *mapping; // of shared memory, when its pages hold nothing else
    size_t mapping_size;

    // The converter's: what the route made of this buffer, and the list of those that have one.
    void *import;
    struct buffer *next_imported;
};

// What was done to the upright picture to get the buffer: a flip from left to right, then quarter
// turns counter-clockwise. The values are PipeWire's.
enum {
    TRANSFORM_TURNS = 3,
    TRANSFORM_FLIP = 4,
    TRANSFORM_COUNT = 8
};

// A picture in a buffer. Rectangles are in the buffer's coordinates.
struct frame {
    struct buffer *buffer;
    const uint8_t *pixels; // shared memory only
    int stride;
    struct rect crop;
    int transform;
    bool damage_known; // else anything may have changed; known damage is still only a hint
    struct region damage;
    int fence; // a sync file that signals when the pixels are there, or -1; capture owns it
};

// In the buffer's coordinates too.
struct cursor {
    bool visible;
    int x, y; // of the bitmap's first pixel: the hotspot is subtracted
    int width, height;
    const uint32_t *pixels; // premultiplied, red in the low byte, no padding
    uint64_t shape;         // changes when the bitmap does
};
