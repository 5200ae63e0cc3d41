// What goes back to the desktop: input, the clipboard, a virtual monitor's scale. On the daemon's
// loop. No call blocks or calls the listener, and what the desktop cannot take now is left out.
#pragma once

#include "config/config.h"

// In bytes of UTF-8.
#define CLIPBOARD_LIMIT ((size_t)4 << 20)

enum input_kind {
    INPUT_KEY,          // code: evdev's KEY_*. The desktop repeats a held key itself
    INPUT_KEYSYM,       // code: an X11 keysym. One that the desktop's layout lacks may do nothing
    INPUT_LOCK,         // code: KEY_CAPSLOCK or KEY_NUMLOCK, to be on if `pressed`. Mutter only
    INPUT_BUTTON,       // code: evdev's BTN_LEFT to BTN_TASK
    INPUT_POINTER_TO,   // x, y: from 0 to 1 across the stream's picture, black bars included
    INPUT_POINTER_BY,   // x, y: pixels
    INPUT_WHEEL_STEPS,  // x, y: whole notches, rightwards and downwards
    INPUT_WHEEL_SMOOTH, // x, y: pixels, the same way. Both 0: the fingers have lifted
};

struct input_event {
    enum input_kind kind;
    uint32_t code;
    bool pressed;
    double x, y;
};

// Whether `code` is one that its kind can have. Keys' and buttons' are below KEY_CNT.
bool input_code_is_valid(enum input_kind kind, int64_t code);

// Of the session that there is now. Each is also subject to its key under [web].
struct desktop_abilities {
    bool input, clipboard;
    bool resize; // the monitor is a virtual one
};

struct desktop_listener {
    // Ask desktop_abilities. A session that ends lets go of all that was held.
    void (*abilities_changed)(void *data);
    // An application has copied text: valid UTF-8 with no NUL in it but one after it. Lent. It is
    // empty for what cannot be passed on, such as an image.
    void (*copied)(void *data, const char *text, size_t size);
};

struct desktop;

// There is one listener; NULL removes it.
void desktop_listen(struct desktop *desktop, const struct desktop_listener *listener, void *data);

struct desktop_abilities desktop_abilities(const struct desktop *desktop);

// Numbers out of range are clamped, and unknown codes left out.
void desktop_send_input(struct desktop *desktop, const struct input_event *event);

// What applications copy is read only while this is on. It starts off, and outlasts sessions.
void desktop_watch_clipboard(struct desktop *desktop, bool watched);

// Copies the text, which does not come back as `copied`. Input that is sent later finds it there.
// Returns false, with nothing changed, unless it is UTF-8 without NUL and within the limit.
bool desktop_set_clipboard(struct desktop *desktop, const char *text, size_t size);

// Whenever the virtual monitor has this size, which is for a consumer to demand, it gets the
// nearest scale that the desktop offers. Replaces the wish before, and outlasts sessions.
void desktop_wish_scale(struct desktop *desktop, struct size size, double scale);
