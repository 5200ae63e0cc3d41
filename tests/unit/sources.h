// Buffers for the route tests to paint from, in whatever kind of memory this machine can offer.
#pragma once

#include "../producer/tiled_image.h"
#include "route/route.h"

// As a render node, this gives route egl memfds for its dmabuf slots.
#define MEMFD_NODE "memfd"

enum source_kind {
    SOURCE_SHARED,
    SOURCE_UDMABUF, // a real one
    SOURCE_MEMFD,   // called a dmabuf: Mesa's software drivers map it all the same
    SOURCE_TILED,   // for NVIDIA's Vulkan, under the layer that takes opaque descriptors
    SOURCE_TEXTURE, // for NVIDIA's EGL: eglCreateImage is replaced, and copies into a texture
};

struct source {
    enum source_kind kind;
    struct buffer buffer;
    uint8_t *pixels; // for the CPU to draw in
    int stride;
    struct tiled_image tiled;
    uint8_t *mapping;
    size_t size;
};

// From TEST_DMABUFS (memfd or nvidia), else /dev/udmabuf. False when there are none to be had.
bool source_kind_for(const struct route_type *route, enum source_kind *kind);

// With a random offset and stride, where the memory allows.
void source_init(struct source *source, enum source_kind kind, enum pixel_format format, int width,
                 int height, uint64_t *seed);
void source_finish(struct source *source);

// Call it after drawing. Returns whether the buffer has to be imported again.
bool source_flush(struct source *source);
