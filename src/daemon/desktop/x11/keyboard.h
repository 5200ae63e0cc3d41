// Keys and text through XTEST. On the agent's thread.
#pragma once

#include <xcb/xcb.h>

#include "daemon/input/event.h"

struct x11_keyboard;

// What each of evdev's keys types now, without Shift and with it; 0 for no character.
struct x11_layout {
    uint32_t characters[256][2];
};

// Call it first.
bool x11_keyboard_is_usable(xcb_connection_t *connection);

struct x11_keyboard *x11_keyboard_create(xcb_connection_t *connection, xcb_window_t root);
// Leaves the layout as it was. NULL is allowed.
void x11_keyboard_destroy(struct x11_keyboard *keyboard);

// A key, a lock, a keysym or text.
void x11_keyboard_send(struct x11_keyboard *keyboard, const struct input_event *event);
// Returns whether the layout may have changed.
bool x11_keyboard_take_event(struct x11_keyboard *keyboard, const xcb_generic_event_t *event);
void x11_keyboard_describe(struct x11_keyboard *keyboard, struct x11_layout *layout);
