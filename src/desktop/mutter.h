// One session of Mutter's own ScreenCast interface, which asks nobody for permission.
#pragma once

#include <systemd/sd-bus.h>

#include "desktop/desktop.h"

struct mutter;

// Calls `ready` once at most. After `waiting` the session is over, and only good for destroying.
struct mutter *mutter_create(sd_bus *bus, const struct config *config,
                             const struct desktop_events *events, void *data);

// The session itself ends when the bus is closed.
void mutter_destroy(struct mutter *mutter);
