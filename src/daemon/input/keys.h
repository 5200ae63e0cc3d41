// What all who type need to know of keys, keysyms and XKB's keymaps.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <xkbcommon/xkbcommon.h>

enum {
    XKB_EVDEV_OFFSET = 8, // an XKB key code is evdev's plus this
    LEVEL_MODIFIERS = 4,  // the first of `modifier_keys`, which choose a key's character
};

extern const uint32_t modifier_keys[9];
bool key_is_modifier(uint32_t key);

// Such as Return, the modifiers, dead keys and those of the keypad.
bool keysym_is_function(xkb_keysym_t keysym);

// A character can have several keysyms. A function's stands only for itself: to programs, the
// keypad's 1 is another key than the digit.
bool keysyms_type_the_same(xkb_keysym_t a, xkb_keysym_t b);

// A newline is typed with Return.
xkb_keysym_t keysym_of_character(uint32_t character);

// Both compile XKB's text format, and return NULL on failure. `fd` stays the caller's.
struct xkb_keymap *keymap_from_text(const char *text, size_t size);
struct xkb_keymap *keymap_from_file(int fd, size_t size);
