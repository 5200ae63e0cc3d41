// Follows the monitor that a session of Mutter's captures: where the pointer can go on it, and the
// scale of a virtual one. Free it only together with its bus.
#pragma once

#include "daemon/desktop/monitors.h"
#include "daemon/desktop/session.h"

extern const struct bus_object display_config;

// Starts zeroed.
struct display {
    const struct session_setup *setup;
    char connector[64]; // empty: a virtual monitor
    struct monitors monitors;
    unsigned earlier_casts, cast_number; // the highest before the session, and its own
    int64_t reapply_until;               // the requested scale; 0 until it has the requested size
};

// With `monitors` as they were before the session. It picks the `connector`.
void display_start(struct display *display, const struct session_setup *setup);

// Call when `monitors` has been read again. Returns whether the captured one is on.
bool display_update(struct display *display);

// The setup's scale is a new one.
void display_rescale(struct display *display);
