// One libei connection, and the devices that the compositor gives it. On the daemon's loop.
#pragma once

#include <systemd/sd-event.h>

#include "config/config.h"
#include "daemon/input/keysyms.h"

// How to find the monitor that places are on among libei's regions. With neither an id nor an
// origin it is the region of that size, or else all of them together.
struct ei_monitor {
    char mapping_id[64];
    bool has_origin;
    int x, y;         // in the desktop's coordinates
    struct size area; // as the seat has it
};

struct ei_device;

// They must not destroy the devices, but for `dispatched`.
struct ei_devices_events {
    // The compositor has dealt with all that was sent before the oldest ping that was unanswered.
    void (*answered)(void *data);
    // A device takes no more events, and has dropped those that are not answered yet.
    void (*stopped)(void *data, struct ei_device *device, bool is_removed);
    void (*resumed)(void *data);
    // After each batch of the others.
    void (*dispatched)(void *data, bool is_disconnected);
};

struct ei_devices;

// The socket is lent. NULL on failure.
struct ei_devices *ei_devices_create(sd_event *loop, int fd, const struct ei_devices_events *events,
                                     void *data);
// The compositor releases all that is held.
void ei_devices_destroy(struct ei_devices *devices);

// These two are false until the compositor has told of its seat.
bool ei_devices_have_seat(const struct ei_devices *devices);
bool ei_devices_are_mutters(const struct ei_devices *devices);
// That of the keyboard; may be NULL.
struct keysyms *ei_devices_keysyms(const struct ei_devices *devices);

// The one that takes this kind of event now, or NULL.
struct ei_device *ei_devices_find(struct ei_devices *devices, enum input_kind kind);
// Places go from 0 to 1 across the `monitor`.
void ei_devices_send(struct ei_devices *devices, struct ei_device *device,
                     const struct input_event *event, const struct ei_monitor *monitor);
void ei_devices_ping(struct ei_devices *devices);
