// Watches what a session depends on: the services on the session bus, the screen's lock, the
// monitors and PipeWire.
#pragma once

#include <systemd/sd-event.h>

#include "base/error.h"
#include "daemon/desktop/finder.h"

struct watcher_events {
    void (*found)(void *data, const struct desktop_signs *signs);
    // Of Mutter, the portal, or one of its back ends.
    void (*name_new)(void *data, const char *name);
    void (*name_gone)(void *data, const char *name);
    void (*lock_changed)(void *data, bool locked);
    // The bus has gone. Destroy the watcher later, not from within this call.
    void (*disconnected)(void *data);
};

struct watcher;

// `folder` is as for bus_connect, and outlives it.
struct watcher *watcher_create(sd_event *loop, const char *folder,
                               const struct watcher_events *events, void *data,
                               struct error *error);
void watcher_destroy(struct watcher *watcher);

// `found` or `disconnected` follows.
void watcher_look(struct watcher *watcher);

// Whether the kernel lists a monitor that is on. No signal tells of a change, so call it regularly.
bool watcher_check_connectors(struct watcher *watcher);

// A session on the user's own desktop has got its stream. Returns whether that is of a monitor that
// the kernel lists.
bool watcher_begin_session(struct watcher *watcher, const struct capture_target *target);

// Whether a lock, a monitor change or a crash has happened since shortly before `time`. Any of
// those closes a session.
bool watcher_saw_disruption(struct watcher *watcher, int64_t time);
