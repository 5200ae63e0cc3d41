// Tells the consumer when a dmabuf is ready, by the buffer's own fence or on explicit timelines,
// and learns when the consumer is done with it.
#pragma once

#include <pipewire/version.h>

#include "memory.h"

#define HAVE_EXPLICIT_SYNC PW_CHECK_VERSION(1, 2, 0)

// How a frame is unready when it is sent. Its pixels are junk until sync_complete.
enum hold {
    HOLD_NONE,
    HOLD_FENCE, // An unsignalled fence, on the acquire point if there is one, else on the dmabuf.
    HOLD_POINT, // An acquire point that has no fence yet.
};

// Gives a buffer its timelines, if explicit sync was negotiated.
void sync_add(struct buffer *buffer);
void sync_remove(struct buffer *buffer);

// For a painted buffer that is about to be queued.
void sync_submit(struct buffer *buffer, enum hold hold);

// Puts a held buffer's pixels right, then signals.
void sync_complete(struct buffer *buffer);

// Whether the consumer has signalled the last release point, or need not.
bool sync_released(const struct buffer *buffer);
