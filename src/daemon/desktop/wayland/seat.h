// A Wayland compositor's seat, of which a client with no window learns only the keymap.
#pragma once

#include "wayland/display.h"

// Set the first three members, zero the rest, and call wayland_seat_init. It must not move.
struct wayland_seat {
    // That of the keyboard which was used last, in XKB's text format. `fd` is lent.
    void (*keymap_changed)(void *data, int fd, size_t size);
    // Optional: the seat had no keyboard, and has one now.
    void (*keyboard_added)(void *data);
    void *data;

    struct wl_seat *proxy; // NULL: the compositor has none
    struct wl_keyboard *keyboard;
    bool had_no_keyboard;
};

void wayland_seat_init(struct wayland_seat *seat, struct wayland_display *display);
void wayland_seat_finish(struct wayland_seat *seat);
