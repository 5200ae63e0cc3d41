// A virtual Xbox 360 pad, which SDL, Steam and Wine know without a mapping. On the daemon's loop.
#pragma once

#include <systemd/sd-event.h>

#include "base/error.h"
#include "daemon/input/event.h"

// The strength of the two motors, which holds until the next is given.
struct rumble {
    uint16_t low, high; // frequency
};

struct gamepad;

// `on_rumble` must not destroy it.
struct gamepad *gamepad_create(sd_event *loop, void (*on_rumble)(void *data, struct rumble rumble),
                               void *data, struct error *error);
// Unplugs it. NULL is allowed.
void gamepad_destroy(struct gamepad *gamepad);

void gamepad_set_state(struct gamepad *gamepad, const struct gamepad_state *state);
