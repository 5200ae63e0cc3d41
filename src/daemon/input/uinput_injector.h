// Input through the kernel's virtual devices. They reach whichever session the machine itself
// shows, so nothing is sent while that is not the desktop on this process's session bus.
#pragma once

#include "base/error.h"
#include "config/config.h"
#include "daemon/input/injector.h"

enum uinput_devices {
    UINPUT_PEN,
    UINPUT_ALL, // keyboard, mouse and touchscreen too
};

// `area` is as for seat_set_area, and outlives it. A device's places span all monitors, so with
// more than one it takes no events that have a place.
struct injector *uinput_injector_create(enum uinput_devices devices, const struct size *area,
                                        struct error *error);
