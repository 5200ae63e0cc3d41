#pragma once

#include "base/clock.h"
#include "base/error.h"

// How long a desktop may take to finish drawing a frame that it has sent.
#define FENCE_TIMEOUT (2 * SECOND)

// Waits on the CPU for a sync file or a dmabuf's writers. -1 stands for a fence that has signalled.
bool fence_wait(int fence, struct error *error);

// Sets `*fence` to a sync file for the dmabuf's writers, which the caller closes, or to -1 when
// they have finished.
bool fence_of_dmabuf(int dmabuf, int *fence, struct error *error);

// For `return fence_timed_out(error)`.
bool fence_timed_out(struct error *error);
