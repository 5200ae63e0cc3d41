// Turns a client's input messages into the seat's events.
#pragma once

#include "base/error.h"
#include "daemon/input/event.h"

enum {
    FINGERS_MAX = 16
};

// Set the first two members, and leave the others zero.
struct input_reader {
    void (*send)(void *data, const struct input_event *event);
    void *data;

    unsigned modifiers; // a bit for each modifier key that is down
    unsigned gamepads;  // and for each that is plugged in
    bool translates;    // the client's last ordinary key was not marked as untranslated
    bool means_yen;     // by its last press of a marked backslash
    uint32_t fingers[FINGERS_MAX];
    int finger_count;
    struct input_event pen;
};

// Fails for a message that is cut short or has no numbers where they belong. Kinds that are
// unknown, or that an Xbox pad lacks (motion, touchpad, battery), are left out.
bool input_read(struct input_reader *reader, const uint8_t *body, size_t size, struct error *error);
