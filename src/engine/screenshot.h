// Sends the route's picture to the daemon as a PNG. A thread compresses it, so that no stream waits
// for that. For the capture thread.
#pragma once

#include "route/converter.h"

// Whether the last one is still being compressed. There is room for only one.
bool screenshot_is_busy(void);

// Takes the snapshot's pixels. `number` is that of the daemon's newest request.
bool screenshot_send(const struct snapshot *snapshot, uint32_t number, struct error *error);
