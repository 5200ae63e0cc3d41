// The virtual keyboard's keymap: the desktop's own, and one more layout, whose keys are given
// whatever characters have to be typed.
#pragma once

#include "base/error.h"
#include "daemon/input/keys.h"

enum {
    SPARE_KEYS = 47 // those of a keyboard that give characters
};

struct keymap {
    struct xkb_keymap *desktop;
    xkb_keysym_t spare[SPARE_KEYS]; // what each gives in the added layout, or 0
    int64_t needed[SPARE_KEYS];     // when it last was
    bool has_spares;
};

// How a keysym is typed.
struct stroke {
    uint32_t key; // evdev's
    xkb_mod_mask_t modifiers;
    xkb_layout_index_t layout;
};

// A compositor with no keyboard sends no keymap, so it starts with the one that XKB_DEFAULT_LAYOUT
// and its kin name in the compositor's environment.
bool keymap_init(struct keymap *keymap, pid_t compositor, struct error *error);
void keymap_finish(struct keymap *keymap);

// Takes a keymap that the compositor has sent, if that is a real keyboard's. Returns whether the
// keymap has changed.
bool keymap_adopt(struct keymap *keymap, int fd, size_t size);

// Returns a file with the text of it, for the compositor, or -1.
int keymap_export(const struct keymap *keymap, uint32_t *size);

// Prefers the desktop's own key in this layout.
bool keymap_find(struct keymap *keymap, xkb_layout_index_t layout, xkb_keysym_t keysym,
                 struct stroke *stroke);
// Before a key is pressed by its place in this layout. Returns whether the keymap has changed.
bool keymap_restore(struct keymap *keymap, xkb_layout_index_t layout);
// Returns false while every spare key has been needed too recently.
bool keymap_add(struct keymap *keymap, xkb_keysym_t keysym);
