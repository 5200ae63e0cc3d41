// Watches the session bus for what comes and goes there, and for the screen's lock.
#pragma once

#include <systemd/sd-event.h>

#include "base/error.h"

struct findings {
    bool mutter;
    bool portal; // it is running, or this is a good time to start it
};

struct survey_events {
    void (*found)(void *data, const struct findings *findings);
    // Of Mutter, the portal, or one of its back ends.
    void (*name_changed)(void *data, const char *name, bool has_gone);
    void (*lock_changed)(void *data, bool locked);
    // From now on it is only good for destroying, and that not from within this call.
    void (*disconnected)(void *data);
};

struct survey;

// `folder` is as for bus_connect.
struct survey *survey_create(sd_event *loop, const char *folder, const struct survey_events *events,
                             void *data, struct error *error);
void survey_destroy(struct survey *survey);

// `found` or `disconnected` follows.
void survey_look(struct survey *survey);
