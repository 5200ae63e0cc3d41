// One attempt at getting pictures from the desktop, on connections of its own. To add a kind of
// desktop, fill in a `struct session_type` and list it in finder.c.
#pragma once

#include "capture/target.h"
#include "daemon/desktop/controls.h"
#include "daemon/desktop/facts.h"
#include "daemon/desktop/remote/remote.h"

enum session_end {
    SESSION_ABSENT,   // the desktop is not of this kind, so the next is tried at once
    SESSION_OUTGROWN, // its monitor cannot take a mode; the next has `replaces_monitor`, at once
    SESSION_FAILED,   // nobody was bothered, so trying again does no harm
    SESSION_CLOSED,   // by the desktop, which does not say whether the user asked for that
    SESSION_FAILED_SLOWLY, // no dialog was due, but it took long enough for one
    SESSION_DISMISSED,     // a dialog went away, and the portal does not say why
    SESSION_DENIED,
};

// They may be called from within the type's own functions. What they are given is lent.
struct session_events {
    // Before the first `ready`, and whenever the monitors change.
    void (*found)(void *data, const struct desktop_facts *facts);
    void (*asking)(void *data, const char *detail); // a dialog is open
    // The first is for the monitor that `[capture] monitor` chooses, and the others answer
    // `open_monitor`. Another for the same monitor replaces the one before.
    void (*ready)(void *data, const struct capture_target *target);
    void (*connection)(void *data, int fd);
    // The session is over. Destroy it later, not from within this call.
    void (*ended)(void *data, enum session_end how, const char *reason);
};

// What a virtual monitor is to be like. A part that is zero stays as it is.
struct mode_request {
    struct size size; // in pixels
    double scale;     // the nearest that the desktop offers
    struct fraction rate;
};

// Where the desktop's display server listens. What is not there is empty.
struct display_address {
    char wayland[108];                // the socket's path
    char x11[64], x11_authority[256]; // as in DISPLAY and XAUTHORITY
    // punktd's own environment names this display, and it is not the one of the user's login.
    bool wayland_is_own, x11_is_own;
    bool has_login; // systemd knows of a desktop
};

// What it points to outlives the session.
struct session_setup {
    sd_event *loop;
    sd_bus *bus; // NULL unless the type has a `bus_name`
    struct display_address address;
    bool is_headless; // a private desktop
    // For `punktd monitors` and `doctor`: it calls `found` or `ended`, and changes nothing.
    bool only_looks;
    bool replaces_monitor;
    const struct config *config;
    const char *instance;
    const struct session_events *events;
    void *data;
    struct controls *controls;
    struct desktop_abilities wanted;
};

// What has to be there for a type to be tried.
enum session_needs {
    NEEDS_PORTAL,
    NEEDS_MUTTER,
    NEEDS_WAYLAND,
    NEEDS_X11,
};

// No function may block. `monitor` is a name from `found`.
struct session_type {
    const char *name;     // as in [capture] source
    const char *bus_name; // the session ends with its owner; NULL: it is not on D-Bus
    const char *title;    // for people
    void *(*create)(const struct session_setup *setup);
    // The desktop's side of it ends when its connections are closed.
    void (*destroy)(void *session);
    // Optional: whether closing them has to wait, as it would harm the desktop just now.
    bool (*must_linger)(const void *session);

    // The rest are optional, and are called only after the first `ready`.
    // For a target that is `restricted`. `connection` or `ended` follows.
    void (*open_connection)(void *session);
    // A client wants to see a further monitor. `ready` follows, unless that has gone.
    void (*open_monitor)(void *session, const char *monitor);
    void (*close_monitor)(void *session, const char *monitor);
    // Places are on this monitor, which has had its `ready`, from now on, and at first on that of
    // the first `ready`. The session tells controls_set_area its size, now and whenever that
    // changes.
    void (*point_at)(void *session, const char *monitor);
    // For a virtual monitor. Where the target has a `width`, the engine asks for size and rate.
    void (*set_mode)(void *session, const char *monitor, const struct mode_request *mode);

    enum session_needs needs;
    // Characters that its layout lacks are pasted, so input needs the clipboard too.
    bool types_by_pasting;
};

extern const struct session_type mutter_session, kwin_session, wayland_session, portal_session,
    x11_session;
