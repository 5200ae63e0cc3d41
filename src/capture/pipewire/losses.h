// Finds the buffers that PipeWire has passed over. A link has room for one, so a buffer is lost
// when the next follows before the consumer's data thread has woken. Mutter sends a picture and a
// cursor that closely, and repeats neither. A lost buffer still lies in the pool, and is known by
// the time in its header.
#pragma once

#include <spa/buffer/buffer.h>
#include <stdbool.h>

enum {
    LOSSES_POOL_MAX = 64 // PipeWire's own limit
};

// Set the times to that at which the link is made: its pool may have served another.
struct losses {
    const struct spa_buffer *pool[LOSSES_POOL_MAX];
    int count;
    int64_t last_buffer, last_picture;
};

void losses_add_buffer(struct losses *losses, const struct spa_buffer *buffer);
void losses_remove_buffer(struct losses *losses, const struct spa_buffer *buffer);

// Returns, oldest first, each buffer that was lost before the one that has arrived. Then NULL.
const struct spa_buffer *losses_next(struct losses *losses, const struct spa_buffer *arrived);

// Whether the pool holds a newer picture than has arrived. It may still be on its way.
bool losses_picture_is_missing(const struct losses *losses);
