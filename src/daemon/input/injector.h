// One way to put input into the desktop. The seat has checked each event, and passes on only
// changes: no press of what is down, and no release of what is not.
#pragma once

#include "daemon/input/event.h"

enum {
    // Keys, buttons, fingers and pens that are down at once. So many releases can come in a row.
    INJECTOR_HELD_MAX = 64,
    // The `kinds` of a keyboard and a mouse.
    USUAL_KINDS = 1 << INPUT_KEY | 1 << INPUT_KEYSYM | 1 << INPUT_LOCK | 1 << INPUT_BUTTON |
                  1 << INPUT_POINTER_TO | 1 << INPUT_POINTER_BY | 1 << INPUT_WHEEL_STEPS |
                  1 << INPUT_WHEEL_SMOOTH,
};

// The first member of each injector's own struct.
struct injector {
    const struct injector_type *type;
    unsigned lacks; // those of its type's `kinds` that this one does not take
};

struct injector_type {
    // A bit for each enum input_kind that it takes. Without INPUT_TEXT, text comes as keys and
    // keysyms.
    unsigned kinds;
    // Places are in the desktop's coordinates, and fingers count from 0. It must not block: it
    // returns false for an event that there is no room for, but always has room for a release.
    bool (*send)(struct injector *injector, const struct input_event *event);
    // Optional: whether this key types that character, with Shift or without.
    bool (*key_types)(struct injector *injector, uint32_t key, bool shift, uint32_t character);
    // Optional, in place of `kinds` and `lacks`.
    bool (*takes)(const struct injector *injector, enum input_kind kind);
    void (*destroy)(struct injector *injector);
};

static inline bool injector_takes(const struct injector *injector, enum input_kind kind)
{
    if (injector && injector->type->takes)
        return injector->type->takes(injector, kind);
    return injector && injector->type->kinds & ~injector->lacks & 1U << kind;
}

static inline bool input_is_release(const struct input_event *event)
{
    unsigned held_kinds =
        1 << INPUT_KEY | 1 << INPUT_KEYSYM | 1 << INPUT_BUTTON | 1 << INPUT_TOUCH | 1 << INPUT_PEN;
    return held_kinds & 1U << event->kind && !event->pressed;
}
