// Sets the size, scale and rate of a Wayland compositor's monitors, through wlr-output-management.
#pragma once

#include "daemon/desktop/session.h"
#include "wayland/display.h"

struct modes;

bool modes_are_offered(const struct wayland_display *display);

// The display outlives it. Returns NULL unless they are offered.
struct modes *modes_create(struct wayland_display *display);
// Right before the connection ends.
void modes_destroy(struct modes *modes);

// One change is under way at a time, and the last request for each monitor follows it.
void modes_request(struct modes *modes, const char *monitor, const struct mode_request *request);
