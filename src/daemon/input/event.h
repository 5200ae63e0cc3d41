// One piece of input, from any protocol. It holds no pointers, so it can pass between threads.
#pragma once

#include <linux/input-event-codes.h>

#include "base/util.h"

enum {
    INPUT_DEVICE_MAX = 16,
    UNICODE_MAX = 0x10ffff,
    KEYSYM_UNICODE = 0x1000000, // plus a code point
};

enum input_kind {
    INPUT_KEY,          // code: evdev's KEY_*. The desktop repeats a held key itself
    INPUT_KEYSYM,       // code: an X11 keysym. One that the desktop's layout lacks may do nothing
    INPUT_LOCK,         // code: KEY_CAPSLOCK or KEY_NUMLOCK, to be on if `pressed`
    INPUT_BUTTON,       // code: evdev's BTN_LEFT to BTN_TASK
    INPUT_POINTER_TO,   // x, y: from 0 to 1 across the stream's picture, black bars included
    INPUT_POINTER_BY,   // x, y: pixels
    INPUT_WHEEL_STEPS,  // x, y: whole notches, rightwards and downwards
    INPUT_WHEEL_SMOOTH, // x, y: pixels, the same way. Both 0: the fingers have lifted
    INPUT_TEXT,         // code: a Unicode code point, which is typed once
    INPUT_TOUCH,        // code: names a finger, which is at x, y (as above) while `pressed`
    INPUT_PAD_BUTTON,   // code: evdev's BTN_SOUTH to BTN_THUMBR, or BTN_DPAD_*
    INPUT_AXIS,         // code: evdev's ABS_*; x: from -1 to 1, and 0 at rest
};

struct input_event {
    enum input_kind kind;
    uint32_t code;
    bool pressed;
    double x, y;
    uint8_t device; // which gamepad, below INPUT_DEVICE_MAX; 0 for all other kinds
};

// Whether `code` is one that its kind can have.
static inline bool input_code_is_valid(enum input_kind kind, int64_t code)
{
    switch (kind) {
    case INPUT_KEY: // evdev's buttons lie between its two ranges of keys
        return (code >= KEY_ESC && code < BTN_MISC) || (code >= KEY_OK && code < KEY_CNT);
    case INPUT_KEYSYM:
        return code > 0 && code <= KEYSYM_UNICODE + UNICODE_MAX;
    case INPUT_LOCK:
        return code == KEY_CAPSLOCK || code == KEY_NUMLOCK;
    case INPUT_BUTTON:
        return code >= BTN_LEFT && code <= BTN_TASK;
    case INPUT_TEXT:
        return code > 0 && code <= UNICODE_MAX;
    case INPUT_TOUCH:
        return code >= 0 && code <= UINT32_MAX;
    case INPUT_PAD_BUTTON:
        return (code >= BTN_SOUTH && code <= BTN_THUMBR) ||
               (code >= BTN_DPAD_UP && code <= BTN_DPAD_RIGHT);
    case INPUT_AXIS:
        return code >= 0 && code <= ABS_HAT3Y;
    default:
        return code == 0;
    }
}
