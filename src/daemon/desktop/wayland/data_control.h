// A Wayland compositor's clipboard, through ext-data-control or else wlr-data-control.
#pragma once

#include "daemon/desktop/clipboard/backend.h"
#include "wayland/display.h"

// The name of the protocol that would be used, or NULL.
const char *data_control_protocol(const struct wayland_display *display);

// For controls_take_clipboard; NULL if the compositor has no such thing. The display outlives it.
struct clipboard_backend *data_control_create(struct wayland_display *display);
