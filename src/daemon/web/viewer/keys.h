// A viewer's keyboard, protected against a link that stalls. The desktop repeats a key for as long
// as it is down. So the viewer keeps sending `hold`, and if that stops, the key is released before
// it would repeat.
#pragma once

#include "base/timer.h"
#include "daemon/web/viewer/message.h"

struct keys {
    struct client *client;
    struct timer silence;
    bool is_down[KEY_CNT]; // as the viewer has said
    bool are_suspended;

    struct keystroke last; // the one that can repeat; all zero once it is released
    enum {
        KEYS_HELD,   // at its place, and the desktop repeats it
        KEYS_LIFTED, // in a stall, after which the viewer's repeats count
        KEYS_TYPED,  // as text, as its place gives another character on the desktop
    } state;
};

// It must not move afterwards. Finishing one that is all zero does nothing.
void keys_init(struct keys *keys, struct client *client);
void keys_finish(struct keys *keys);

// What the viewer says.
void keys_send(struct keys *keys, const struct input_event *event);
void keys_press(struct keys *keys, const struct keystroke *stroke);
void keys_hold(struct keys *keys, const struct keystroke *stroke);
void keys_type(struct keys *keys, const uint32_t *characters, size_t count);
void keys_release_all(struct keys *keys);

// Lets go of everything while nothing is heard. The modifiers go down again with keys_resume.
void keys_suspend(struct keys *keys);
void keys_resume(struct keys *keys);
