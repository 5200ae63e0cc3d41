// Finds the buffers that PipeWire has passed over. A link has room for one, so a buffer is lost
// when the next follows before the consumer's data thread has woken. Mutter sends a picture and a
// cursor that closely, and repeats neither. A lost buffer still lies in the pool, and is known by
// the time in its header. Mutter fills all the others before it touches that one again.
#pragma once

#include <pipewire/stream.h>

enum {
    LOSSES_POOL_MAX = 64 // PipeWire's own limit
};

// Set the time to that at which the link is made: its pool may have served another.
struct losses {
    const struct pw_buffer *pool[LOSSES_POOL_MAX];
    int count;
    int64_t last_buffer;
};

void losses_add_buffer(struct losses *losses, const struct pw_buffer *buffer);
void losses_remove_buffer(struct losses *losses, const struct pw_buffer *buffer);

// Returns, oldest first, each buffer that was lost before the one that has arrived. Then NULL.
const struct pw_buffer *losses_next(struct losses *losses, const struct pw_buffer *arrived);

// Whether the pool holds a picture that is newer than this buffer.
bool losses_has_newer_picture(const struct losses *losses, const struct pw_buffer *buffer);
