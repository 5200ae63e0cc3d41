// Gets a PipeWire node from the desktop, and keeps asking while there is none. On the daemon's
// loop.
#pragma once

#include <systemd/sd-event.h>

#include "capture/target.h"
#include "config/config.h"

// Called from the loop, and never from within a function of this header.
struct desktop_events {
    void (*ready)(void *data, const struct capture_target *target);
    // There is no target, or not any more.
    void (*waiting)(void *data, const char *reason);
};

struct desktop;

// `config` outlives it.
struct desktop *desktop_create(sd_event *loop, const struct config *config,
                               const struct desktop_events *events, void *data);
void desktop_destroy(struct desktop *desktop);

// The target has gone without the desktop saying so: ask for another.
void desktop_retry(struct desktop *desktop);
