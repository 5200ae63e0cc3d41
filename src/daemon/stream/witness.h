// Tells an engine that hangs from one that waits for a busy GPU, long before its time limit. While
// a frame is overdue, a second engine sends a test card through the same route and encoder. If that
// gets through and the frame has still not moved, the GPU is not what holds it up.
#pragma once

#include "daemon/stream/engine_process.h"
#include "daemon/stream/host.h"

// Starts as zero. It must not move.
struct witness {
    struct engine_process *engine; // NULL: none is running
    int64_t started, passed;       // 0: not yet
};

// Takes each of the engine's reports of an overdue frame. `choice` is its last stream's.
bool witness_confirms(struct witness *witness, const struct overdue_report *overdue,
                      const struct host *host, const struct choice_report *choice);
void witness_dismiss(struct witness *witness);
