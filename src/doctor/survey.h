// Looks at the desktop that the daemon would capture. It needs no daemon, and disturbs none.
#pragma once

#include "daemon/desktop/session.h"

struct survey {
    const char *title; // of the way in which it is reached
    struct desktop_facts facts;
};

// The error says what the daemon would wait for.
bool survey_take(struct survey *survey, const struct config *config, const char *instance,
                 struct error *error);

// Prints how picture, input, clipboard and resizing work. Returns whether there is a desktop.
bool survey_report(const struct config *config, const char *instance);
