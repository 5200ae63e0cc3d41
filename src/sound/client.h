// PipeWire's client library, driven by an sd-event loop. It has one thread of its own, for data.
#pragma once

#include <pipewire/pipewire.h>
#include <systemd/sd-event.h>

#include "base/error.h"

struct client {
    struct pw_loop *loop;
    sd_event_source *source;
    struct pw_context *context;
};

struct client *client_create(sd_event *loop, struct error *error);
// Not from one of PipeWire's events.
void client_destroy(struct client *client);
