// All that a buffer says besides its pixels. None of it is checked, so that a test can lie.
#pragma once

#include "offer.h"

struct cursor {
    int64_t id; // 0 for no news
    int64_t position[2], hotspot[2];
    bool has_bitmap;
    int64_t bitmap_offset; // From the cursor's metadata to the bitmap's.
    struct spa_meta_bitmap bitmap;
    uint8_t *pixels;
    size_t pixels_size;
};

struct metadata {
    struct spa_chunk chunk;
    uint32_t header_flags;
    uint64_t sequence;
    int64_t pts; // -1 for the time of writing
    int64_t crop[4];
    uint32_t transform;
    int64_t damage[MAX_DAMAGE][4];
    size_t damage_count;
    struct cursor cursor;
};

// What is true of a whole new picture in this buffer, with no news of the cursor.
void metadata_init(struct metadata *metadata, const struct buffer *buffer, uint64_t sequence);

// Overrides whatever the request names, except the cursor.
void metadata_read(struct metadata *metadata, struct request *request);

// Metadata that the consumer did not ask for is left out. Returns the time of writing.
int64_t metadata_write(const struct metadata *metadata, struct buffer *buffer);

// The caller frees the cursor's pixels.
void cursor_read(struct cursor *cursor, struct request *request);
