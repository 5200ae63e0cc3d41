// Which kinds of session are worth trying on a desktop, and in which order.
#pragma once

#include "daemon/desktop/session.h"

// What shows of a desktop from outside.
struct desktop_signs {
    bool mutter, mutter_takes_input;
    bool portal; // it is running, or this is a good time to start it
    struct display_address address;
};

// The desktop at which the user has logged in, as systemd's environment tells of it.
struct login_desktop {
    struct display_address address;
    // punktd's own variable has matched the login's at some time. So it was inherited, and may be
    // out of date.
    bool gave_wayland, gave_x11;
};

// Takes in a variable, as NAME=VALUE.
void finder_note_variable(struct display_address *address, const char *variable);

// The address of the private desktop in `folder` or, if that is empty, the one in this process's
// environment.
struct display_address finder_address(const char *folder);

// The address in this process's environment. The login's fills in what is missing or inherited.
struct display_address finder_address_beside(struct login_desktop *login);

// The next to try after `last`, which is NULL at first. NULL: there is no other.
const struct session_type *finder_next(const struct session_type *last, const char *source,
                                       const struct desktop_signs *signs, bool is_headless);

// What is waited for when there is none to try.
const char *finder_missing(const char *source, bool is_headless);
