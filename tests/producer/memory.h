// The kinds of memory that a buffer can live in.
#pragma once

#include <pipewire/stream.h>

#include "pixel_format.h"

enum {
    MAX_MODIFIERS = 16,
    JUNK_BYTE = 0xa5
};

struct layout {
    const struct pixel_format *format;
    int width, height;
    uint32_t stride, offset, mapoffset;
    uint32_t maxsize; // What to claim. 0 tells the truth.
    bool hollow;      // The first pool reaches the consumer with no memory.
    uint64_t modifier;
    bool unsealed; // A memfd that can be shrunk.
};

struct buffer {
    struct pw_buffer *pw;
    const struct memory *memory;
    struct layout layout; // As the consumer is told.
    uint8_t *canvas;      // Where pictures are painted: the buffer itself, or a copy to publish.
    size_t canvas_stride;
    unsigned scene_serial; // The scene that the canvas holds a frame of, or 0.
    void *backing;         // The memory's own.

    // For sync.c. No timeline and no fence has the number 0.
    uint32_t timelines[2], fence;
    uint64_t point;
    bool held;
};

struct memory {
    const char *name;
    enum spa_data_type type;
    // Dmabufs only. Lists the modifiers that can be allocated, the best first.
    size_t (*list_modifiers)(const struct layout *layout, uint64_t modifiers[MAX_MODIFIERS]);
    // Fills in the buffer's data blocks and its canvas. May change the stride and the offsets.
    void (*add)(struct buffer *buffer);
    // Optional.
    void (*remove)(struct buffer *buffer);
    // Optional. Brings these areas of the canvas into the buffer.
    void (*publish)(struct buffer *buffer, const struct area *areas, size_t count);
    // Optional. Fills the buffer with junk until the next publish.
    void (*spoil)(struct buffer *buffer);
};

extern const struct memory memfd_memory, memptr_memory, udmabuf_memory, unimportable_memory,
    tiled_memory;

// The bytes from the start of the data block to the end of the picture.
static inline uint32_t layout_size(const struct layout *layout)
{
    return layout->offset + layout->stride * layout->height;
}

static inline void buffer_set_block(struct buffer *buffer, int index, enum spa_data_type type,
                                    int fd, uint32_t size)
{
    struct spa_data *data = &buffer->pw->buffer->datas[index];
    *data = (struct spa_data){.type = type,
                              .flags = SPA_DATA_FLAG_READWRITE,
                              .fd = fd,
                              .maxsize = size,
                              .chunk = data->chunk};
}

// Makes a memfd full of junk, and maps it.
int memfd_create_mapped(size_t size, bool sealed, uint8_t **mapping);
