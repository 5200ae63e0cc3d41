// Gets a PipeWire node from the desktop, and keeps asking while there is none, unless the user has
// said no. On the daemon's loop.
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

// Whenever the virtual monitor has this size, it gets the nearest scale that the desktop offers.
// Replaces the request before, and outlasts sessions.
void desktop_request_scale(struct desktop *desktop, struct size size, double scale);

// Does nothing unless the target is `resizable`.
void desktop_set_mode(struct desktop *desktop, const struct mode_request *mode);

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
