// One piece of input, from any protocol. It holds no pointers, so it can pass between threads.
#pragma once

#include <linux/input-event-codes.h>

#include "base/util.h"

enum {
    GAMEPADS_MAX = 16,
    KEY_LEVEL3 = 84, // no keyboard has it, and every keymap makes it AltGr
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
    INPUT_WHEEL_FINE,   // x, y: notches and any part of one, the same way
    INPUT_TEXT,         // code: a Unicode code point, which is typed once
    INPUT_TOUCH,        // code: names a finger, which is at x, y (as above) while `pressed`
    INPUT_PEN,          // code: PEN_* bits. It is near the screen, at x, y, while `pressed`
    INPUT_GAMEPAD,      // code: names a gamepad, which is plugged in while `pressed`
};

enum {
    PEN_TOUCHES = 1 << 0,
    PEN_ERASER = 1 << 1,
    PEN_BUTTON_1 = 1 << 2,
    PEN_BUTTON_2 = 1 << 3,
    PEN_BUTTON_3 = 1 << 4,
};

struct pen_state {
    double pressure;       // from 0 to 1
    double tilt_x, tilt_y; // degrees from upright, rightwards and downwards
};

// The bits are XInput's.
enum {
    GAMEPAD_UP = 1 << 0,
    GAMEPAD_DOWN = 1 << 1,
    GAMEPAD_LEFT = 1 << 2,
    GAMEPAD_RIGHT = 1 << 3,
    GAMEPAD_START = 1 << 4,
    GAMEPAD_BACK = 1 << 5,
    GAMEPAD_LEFT_STICK = 1 << 6,
    GAMEPAD_RIGHT_STICK = 1 << 7,
    GAMEPAD_LEFT_BUMPER = 1 << 8,
    GAMEPAD_RIGHT_BUMPER = 1 << 9,
    GAMEPAD_GUIDE = 1 << 10,
    GAMEPAD_A = 1 << 12,
    GAMEPAD_B = 1 << 13,
    GAMEPAD_X = 1 << 14,
    GAMEPAD_Y = 1 << 15,
};

// All zero at rest.
struct gamepad_state {
    uint16_t buttons;
    uint8_t left_trigger, right_trigger;
    int16_t left_x, left_y, right_x, right_y; // rightwards and upwards
};

struct input_event {
    enum input_kind kind;
    uint32_t code;
    bool pressed;
    double x, y;
    union {
        struct pen_state pen;
        struct gamepad_state gamepad;
    };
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
    case INPUT_PEN:
        return code >= 0 && code < 2 * PEN_BUTTON_3;
    case INPUT_GAMEPAD:
        return code >= 0 && code < GAMEPADS_MAX;
    default:
        return code == 0;
    }
}
