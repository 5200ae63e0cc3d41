// One attempt at getting a stream from the desktop, on a bus connection of its own.
#pragma once

#include "capture/target.h"
#include "daemon/desktop/controls.h"
#include "daemon/desktop/remote.h"

enum session_end {
    SESSION_FAILED,        // nobody was bothered, so trying again does no harm
    SESSION_CLOSED,        // by the desktop, which does not say whether the user asked for that
    SESSION_FAILED_SLOWLY, // no dialog was due, but it took long enough for one
    SESSION_DISMISSED,     // a dialog went away, and the portal does not say why
    SESSION_DENIED,
};

struct session_events {
    void (*asking)(void *data, const char *detail); // a dialog is open
    void (*ready)(void *data, const struct capture_target *target);
    void (*connection)(void *data, int fd); // lent for the call
    // From now on it is only good for destroying, and that not from within this call.
    void (*ended)(void *data, enum session_end how, const char *reason);
};

// As for desktop_request_scale.
struct scale_request {
    struct size size;
    double scale;
};

// What it points to outlives the session.
struct session_setup {
    sd_bus *bus;
    const struct config *config;
    const char *instance;
    const struct session_events *events;
    void *data;
    struct controls *controls;
    const struct scale_request *scale;
    struct desktop_abilities wanted;
};

struct session_type {
    const char *name;     // as in [capture] source
    const char *bus_name; // the session ends with its owner
    const char *title;    // for people
    void *(*create)(const struct session_setup *setup);
    // The desktop's side of it ends when the bus is closed.
    void (*destroy)(void *session);
    // Only for a target that is `restricted`. `connection` or `ended` follows.
    void (*open_connection)(void *session);
    // Optional: the `scale` is a new one.
    void (*rescale)(void *session);
};

extern const struct session_type mutter_session, portal_session;
