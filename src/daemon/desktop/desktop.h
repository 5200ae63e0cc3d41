// Gets something to capture from the desktop, and keeps asking while there is nothing, unless the
// user has said no. On the daemon's loop.
#pragma once

#include <systemd/sd-event.h>

#include "daemon/desktop/session.h"

// Called from the loop.
struct desktop_events {
    // `source` is one of the key's choices, other than auto.
    void (*ready)(void *data, const char *source, const struct capture_target *target);
    // There is no target, or not any more.
    void (*waiting)(void *data, const char *reason);
    void (*connection)(void *data, int fd); // lent for the call
    // The answer to desktop_open_monitor. It holds until `waiting`.
    void (*opened)(void *data, const char *source, const struct capture_target *target);
    void (*monitors_changed)(void *data); // ask desktop_monitors
    // Optional. If it is set, the desktop is only inspected: `found` or `waiting` is called, and
    // nothing is captured, changed or asked of the user.
    void (*found)(void *data, const char *title, const struct desktop_facts *facts);
};

struct desktop;

// `config` and `instance` outlive it.
struct desktop *desktop_create(sd_event *loop, const struct config *config, const char *instance,
                               const struct desktop_events *events, void *data);
void desktop_destroy(struct desktop *desktop);

// Whether any protocol wants input, and the clipboard. Neither is asked of the desktop otherwise.
// It counts from the next session on.
void desktop_set_wanted(struct desktop *desktop, bool input, bool clipboard);

// They last as long as the desktop.
struct controls *desktop_controls(const struct desktop *desktop);

// The monitors among which clients may choose. NULL if there is no choice: there is one only, the
// config names one, or the desktop shares no other.
const struct desktop_facts *desktop_monitors(const struct desktop *desktop);
// Whether it is among those, and not the one that is captured anyway.
bool desktop_has_further_monitor(const struct desktop *desktop, const char *monitor);

// These go to the session, if there is one that can do it: see session.h.
void desktop_open_monitor(struct desktop *desktop, const char *monitor);
void desktop_close_monitor(struct desktop *desktop, const char *monitor);
void desktop_point_at(struct desktop *desktop, const char *monitor);
void desktop_set_mode(struct desktop *desktop, const char *monitor,
                      const struct mode_request *mode);

// The target has gone without the desktop saying so: ask for another.
void desktop_retry(struct desktop *desktop);

// Gives up the session that there is and asks for a new one, as the config is now.
void desktop_restart(struct desktop *desktop);

// Whether a reload should restart it: the user has given no permission or has stopped the sharing,
// or other input is wanted than its session was asked for.
bool desktop_wants_restart(const struct desktop *desktop);

// Asks for a connection to PipeWire, for a target that is `restricted`. Each is good for one use.
void desktop_open_connection(struct desktop *desktop);

// The folder of the private desktop that it has found; empty for the session's own.
const char *desktop_private_folder(const struct desktop *desktop);

// Deletes the portal's stored permission. That there was none is no failure.
bool desktop_forget_permission(const char *instance, struct error *error);
