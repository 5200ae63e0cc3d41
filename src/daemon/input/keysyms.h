// Finds the keys for a keysym in the desktop's keymap, for injectors that can only press keys.
#pragma once

#include "daemon/input/event.h"

enum {
    KEYSYM_KEYS_MAX = 6
};

struct keysyms;

// From a file of `size` bytes in XKB's text format, which stays the caller's. NULL on failure,
// which the other functions take as a keymap without keys.
struct keysyms *keysyms_create(int fd, size_t size);
void keysyms_destroy(struct keysyms *keysyms);

// Call it for each INPUT_KEY and INPUT_LOCK that goes to the desktop. Twice does no harm.
void keysyms_follow(struct keysyms *keysyms, const struct input_event *event);
// For a desktop that tells which of the keymap's layouts is active, counted from 0.
void keysyms_set_layout(struct keysyms *keysyms, uint32_t layout);

// A keysym that is down. Starts zeroed, and outlasts keymaps.
struct chord {
    uint32_t keysym;
    uint32_t keys[KEYSYM_KEYS_MAX / 2]; // modifiers first
    int count;
};

// Turns an INPUT_KEYSYM into the INPUT_KEYs to send, and returns their number. A press ends the
// chord before it.
int keysyms_translate(struct keysyms *keysyms, struct chord *chord, const struct input_event *event,
                      struct input_event keys[KEYSYM_KEYS_MAX]);
