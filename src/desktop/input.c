#include "desktop/input.h"

#include <linux/input-event-codes.h>

enum {
    KEYSYM_MAX = 0x0110ffff // the last code point's
};

bool input_code_is_valid(enum input_kind kind, int64_t code)
{
    switch (kind) {
    case INPUT_KEY: // evdev's buttons lie between its two ranges of keys
        return (code >= KEY_ESC && code < BTN_MISC) || (code >= KEY_OK && code < KEY_CNT);
    case INPUT_KEYSYM:
        return code > 0 && code <= KEYSYM_MAX;
    case INPUT_LOCK:
        return code == KEY_CAPSLOCK || code == KEY_NUMLOCK;
    case INPUT_BUTTON:
        return code >= BTN_LEFT && code <= BTN_TASK;
    default:
        return false;
    }
}
