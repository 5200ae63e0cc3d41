// PipeWire's client library, driven by the daemon's loop. It has one thread of its own, for data.
#pragma once

#include <pipewire/pipewire.h>
#include <systemd/sd-event.h>

#include "base/error.h"

// All zero while it is closed.
struct pipewire_client {
    struct pw_loop *loop;
    sd_event_source *source;
    struct pw_context *context;
};

// Each does nothing if it is so already.
bool pipewire_client_open(struct pipewire_client *pipewire, sd_event *loop, struct error *error);
void pipewire_client_close(struct pipewire_client *pipewire);
