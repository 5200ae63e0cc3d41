// Follows the monitors that a session of Mutter's captures: where the pointer can go, and the scale
// of a virtual one. Free it only together with its bus.
#pragma once

#include "daemon/desktop/monitors.h"
#include "daemon/desktop/session.h"

// What the session's own virtual monitor is called. Its connector is not known until it is there.
#define OWN_MONITOR "virtual"

extern const struct bus_object display_config;

// Starts zeroed.
struct display {
    const struct session_setup *setup;
    char connector[64]; // empty: a virtual monitor
    monitor_name pointed_at;
    struct monitors monitors;
    struct mode_request request; // of a scale, for whenever the virtual monitor has that size
    unsigned earlier_casts, cast_number; // the highest before the session, and its own
    int64_t reapply_until;               // the requested scale; 0 until it has the requested size
};

// With `monitors` as they were before the session. It picks the `connector`.
void display_start(struct display *display, const struct session_setup *setup);

// Call when `monitors` has been read again. Returns whether the captured one is on.
bool display_update(struct display *display);

// Tells the session's owner of the monitors.
void display_tell(const struct display *display);

void display_point_at(struct display *display, const char *monitor);
void display_request_scale(struct display *display, const struct mode_request *mode);
