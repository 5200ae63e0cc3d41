// Finds a buffer's pixels, and checks that they lie within its memory.
#pragma once

#include "capture/pipewire/format.h"

struct buffer_memory {
    struct buffer buffer;
    const uint8_t *start; // of shared memory; NULL when it could not be had
    size_t size;          // of that, or of a dmabuf; 0 when a dmabuf does not tell
};

void buffer_memory_init(struct buffer_memory *memory, const struct spa_buffer *buffer,
                        const struct stream_format *format);
void buffer_memory_finish(struct buffer_memory *memory);

// The layout comes with each frame. Both return what was wrong with it, or NULL.

// Sets the frame's pixels and stride.
const char *buffer_memory_locate(const struct buffer_memory *memory,
                                 const struct spa_buffer *buffer, struct frame *frame);

// Fills `planes`, of which those not in use are left alone.
const char *buffer_memory_planes(const struct buffer_memory *memory,
                                 const struct spa_buffer *buffer,
                                 struct dmabuf_plane planes[DMABUF_PLANES]);
