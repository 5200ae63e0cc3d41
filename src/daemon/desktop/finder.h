// Which kinds of session are worth trying on a desktop, and in which order.
#pragma once

#include "daemon/desktop/session.h"

// What shows of a desktop from outside.
struct desktop_signs {
    bool mutter;
    bool portal; // it is running, or this is a good time to start it
    struct display_address address;
};

// Takes in a variable, as NAME=VALUE, unless the address has that part already.
void finder_note_variable(struct display_address *address, const char *variable);

// That of the private desktop in `folder` or, if that is empty, of this process's environment.
struct display_address finder_address(const char *folder);

// The next to try after `last`, which is NULL at first. NULL: there is no other.
const struct session_type *finder_next(const struct session_type *last, const char *source,
                                       const struct desktop_signs *services, bool is_headless);

// What is waited for when there is none to try.
const char *finder_missing(const char *source, bool is_headless);
