// One viewer's hands on the desktop: passes its input on, and knows what it holds down. On the
// server's thread.
#pragma once

#include <linux/input-event-codes.h>

#include "web/hub.h"

// Starts zeroed.
struct controls {
    bool held[KEY_CNT]; // evdev gives keys and buttons different codes
    int held_count;
    uint32_t keysym; // one at a time; 0: none
};

void controls_send(struct controls *controls, struct hub *hub, const struct input_event *event);
void controls_release_all(struct controls *controls, struct hub *hub);
