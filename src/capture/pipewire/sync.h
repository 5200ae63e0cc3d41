// When a dmabuf may be read, and telling the desktop when it has been. Both kinds of
// synchronisation come out as a sync file, which the GPU can wait for.
#pragma once

#include <pipewire/version.h>
#include <spa/buffer/buffer.h>

#include "base/error.h"

#define HAVE_EXPLICIT_SYNC PW_CHECK_VERSION(1, 2, 0)

// A DRM device that handles timeline syncobjs, or -1 when explicit sync cannot be had. Any GPU
// will do, since syncobjs belong to none.
int sync_open_device(void);

// One buffer's acquire and release timelines. Zeroed: it has none, and its fence is implicit.
struct buffer_sync {
    uint32_t acquire, release;
    uint32_t scratch; // carries a point over to a sync file
    uint64_t released;
};

// Needs finishing even after a failure.
bool buffer_sync_init(struct buffer_sync *sync, int device, const struct spa_buffer *buffer);
void buffer_sync_finish(struct buffer_sync *sync, int device);

// Sets `*fence` to a sync file that the caller closes, or to -1 when the pixels are there already.
bool buffer_sync_acquire(const struct buffer_sync *sync, int device,
                         const struct spa_buffer *buffer, int *fence, struct error *error);

// For every buffer that goes back, read or not.
void buffer_sync_release(struct buffer_sync *sync, int device, const struct spa_buffer *buffer);
