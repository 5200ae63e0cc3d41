// Input through a Wayland compositor's virtual keyboard and pointer.
#pragma once

#include "daemon/desktop/wayland/connection.h"
#include "daemon/input/injector.h"

bool wayland_injector_is_offered(const struct wayland_display *display);

// Places are in upright pixels of the output that `monitor` names at the time. Both it and the
// connection outlive the injector.
struct injector *wayland_injector_create(struct wayland_connection *connection, const char *monitor,
                                         struct error *error);
