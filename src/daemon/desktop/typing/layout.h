// The keyboard layout of a Wayland desktop, as it tells any client. It follows changes.
#pragma once

#include <systemd/sd-event.h>

#include "base/util.h"

// How a character is typed.
struct stroke {
    enum {
        STROKE_NONE,   // the layout lacks it
        STROKE_KEYS,   // with `key`, while the `modifiers` are held
        STROKE_KEYSYM, // only the desktop can tell, as it is not known which layout is on
    } kind;
    uint32_t key, modifiers[2]; // evdev's codes, or 0
};

struct layout;

// If there is no compositor at that path, the layout stays unknown.
struct layout *layout_create(sd_event *loop, const char *socket_path);
void layout_destroy(struct layout *layout);

// Whether the key types that character.
bool layout_key_types(const struct layout *layout, uint32_t key, bool shift, uint32_t character);
bool layout_is_mutters(const struct layout *layout);
struct stroke layout_find(const struct layout *layout, uint32_t character);

// The same connection tells whether the compositor keeps up: it is busy from a ping to its answer.
void layout_ping(struct layout *layout);
bool layout_is_busy(const struct layout *layout);
