// Follows the monitors that a session of Mutter's captures: where the pointer can go, and the scale
// of a virtual one. Free it only together with its bus.
#pragma once

#include "base/timer.h"
#include "daemon/desktop/mutter/monitors.h"
#include "daemon/desktop/session.h"

// What the session's own virtual monitor is called. Its connector is not known until it is there.
#define OWN_MONITOR "virtual"

extern const struct bus_object display_config;

// Starts zeroed.
struct display {
    const struct session_setup *setup;
    char connector[64]; // empty: a virtual monitor
    // A headless desktop's only monitor may have a fixed mode. It is captured until a client wants
    // another mode. A virtual monitor then replaces it, and it is off until the session ends.
    enum {
        FIXED_NONE,
        FIXED_CAPTURED,
        FIXED_REPLACED
    } fixed;
    struct timer settle;
    struct size size; // the virtual monitor's, as last seen
    int64_t resizing_until;
    monitor_name pointed_at;
    struct ei_monitor *origin; // is told where that one is; may be NULL
    struct monitors monitors;
    struct mode_request request; // of a scale, for whenever the virtual monitor has that size
    unsigned earlier_casts, cast_number; // the highest before the session, and its own
    int64_t reapply_until;               // the requested scale; 0 until it has the requested size
};

// With `monitors` as they were before the session. It picks the `connector`.
void display_start(struct display *display, const struct session_setup *setup);
void display_finish(struct display *display); // also one that has not started

// What there is to capture, short of the node. Call it right after display_start.
struct capture_target display_target(const struct display *display);

// Whether the captured monitor has to be replaced for this mode.
bool display_is_outgrown(const struct display *display, const struct mode_request *mode);

// Whether the virtual monitor has only just changed its size, or been asked to.
bool display_is_resizing(const struct display *display);

// Call when `monitors` has been read again. Returns whether the captured one is on.
bool display_update(struct display *display);

// Tells the session's owner of the monitors.
void display_tell(const struct display *display);

void display_point_at(struct display *display, const char *monitor);

// Sets the scale. The size is the engine's to ask for, and is only noted here.
void display_request_mode(struct display *display, const struct mode_request *mode);
