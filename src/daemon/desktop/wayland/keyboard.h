// A virtual keyboard on a Wayland compositor's seat. The compositor takes from it keys, a keymap
// and the modifiers' state, each on its own, so it has to work the modifiers out.
#pragma once

#include <xkbcommon/xkbcommon.h>

#include "base/clock.h"
#include "wayland/display.h"

struct keyboard;

// The display offers a seat and virtual keyboards, and outlives it.
struct keyboard *keyboard_create(struct wayland_display *display, struct error *error);
void keyboard_destroy(struct keyboard *keyboard);

// `key` is evdev's.
void keyboard_send_key(struct keyboard *keyboard, uint32_t key, bool pressed);
// `key` is Caps Lock or Num Lock.
void keyboard_set_lock(struct keyboard *keyboard, uint32_t key, bool on);

// Whether pressing it would type that character, with the locks as they are.
bool keyboard_key_types(const struct keyboard *keyboard, uint32_t key, bool shift,
                        uint32_t character);

enum learning {
    KEYSYM_KNOWN,
    KEYSYM_LEARNT, // the keymap changes with the next key
    KEYSYM_NO_ROOM // for now
};

// Before a keysym is held. Every application compiles each new keymap, so when one has been learnt,
// those that follow it should be too.
enum learning keyboard_learn(struct keyboard *keyboard, xkb_keysym_t keysym);

// Holds a keysym down, and lifts the one before. NoSymbol only lifts.
void keyboard_hold_keysym(struct keyboard *keyboard, xkb_keysym_t keysym, bool is_text);

// Of an input event, in the compositor's terms.
static inline uint32_t wayland_event_time(void)
{
    return (uint32_t)(clock_now() / MILLISECOND);
}
