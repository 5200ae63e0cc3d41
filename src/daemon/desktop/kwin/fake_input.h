// Input through KWin's org_kde_kwin_fake_input, which every Plasma has.
#pragma once

#include "daemon/desktop/libei/injector.h"
#include "wayland/display.h"

// What the pointers lead to outlives it, and may change. `layout` is the active one, from 0.
// NULL if KWin does not offer the protocol.
struct injector *fake_input_create(struct wayland_display *display,
                                   const struct ei_monitor *monitor, const uint32_t *layout);
