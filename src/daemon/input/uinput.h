// What all of the kernel's virtual input devices here have in common. Every program on the machine
// that may read input devices sees them.
#pragma once

// The kernel has a struct input_event too.
#define input_event kernel_event
#include <libevdev/libevdev-uinput.h>
#include <linux/uinput.h>
#undef input_event

#include "base/error.h"

#define UINPUT_PATH "/dev/uinput"

// Whether this user may make devices. The error names the remedy.
bool uinput_is_usable(struct error *error);

// The description of a device, for the caller to complete.
struct libevdev *uinput_describe(const char *name);
void uinput_add_axis(struct libevdev *description, unsigned code, int minimum, int maximum,
                     int resolution);

// Frees the description. Reading the device's descriptor does not block. libevdev_uinput_destroy
// unplugs it.
struct libevdev_uinput *uinput_create(struct libevdev *description, struct error *error);
