// Gives the controls KWin's input and clipboard: libei from Plasma 6.1 on, else fake input, and
// data-control.
#pragma once

#include "daemon/desktop/session.h"
#include "wayland/display.h"

struct kwin_seat;

// Both outlive it. Destroy it after controls_end_session.
struct kwin_seat *kwin_seat_create(const struct session_setup *setup,
                                   struct wayland_display *display);
void kwin_seat_destroy(struct kwin_seat *seat);

// Where the monitor is that places are on.
void kwin_seat_point_at(struct kwin_seat *seat, struct rect place);

// For `struct desktop_facts`.
const char *kwin_seat_describe_input(const struct wayland_display *display);
