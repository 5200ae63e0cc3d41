// Gets a PipeWire node from the desktop, and keeps asking while there is none, unless the user has
// said no. On the daemon's loop.
#pragma once

#include <systemd/sd-event.h>

#include "capture/target.h"
#include "config/config.h"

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

// The target has gone without the desktop saying so: ask for another.
void desktop_retry(struct desktop *desktop);

// Gives up the session that there is and asks for a new one, as the config is now.
void desktop_restart(struct desktop *desktop);

// Whether a reload should restart it: it has stopped asking, because the user would not give
// permission, or its session was asked for with other wishes for input and the clipboard.
bool desktop_wants_restart(const struct desktop *desktop);

// Asks for a connection to PipeWire, for a target that is `restricted`. Each is good for one use.
void desktop_open_connection(struct desktop *desktop);

// The folder of the private desktop that it has found; empty for the session's own.
const char *desktop_private_folder(const struct desktop *desktop);
