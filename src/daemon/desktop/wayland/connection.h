// A Wayland display on the daemon's loop, which sends whatever was requested before it sleeps.
#pragma once

#include <systemd/sd-event.h>

#include "wayland/display.h"

// None of them may destroy the connection.
struct wayland_connection_events {
    struct wayland_events display;
    // Nothing more follows. Proxies are still to be destroyed.
    void (*lost)(void *data, const char *reason);
};

struct wayland_connection {
    struct wayland_display *display;
    sd_event *loop;

    const struct wayland_connection_events *events;
    void *data;
    sd_event_source *source;
};

struct wayland_connection *wayland_connect(sd_event *loop, const char *socket_path,
                                           const struct wayland_connection_events *events,
                                           void *data, struct error *error);
void wayland_disconnect(struct wayland_connection *connection);
