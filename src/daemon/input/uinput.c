#include "daemon/input/uinput.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define RULE "60-punktd.rules"

bool uinput_is_usable(struct error *error)
{
    CLEANUP(close_fd) int fd = open(UINPUT_PATH, O_RDWR | O_CLOEXEC);
    if (fd >= 0)
        return true;
    if (errno == EACCES)
        return fail(error,
                    "no permission for " UINPUT_PATH ": put the udev rule " RULE
                    " in /etc/udev/rules.d and restart; a user who is not logged in at the machine "
                    "must also be in the group input");
    return fail(error,
                "cannot open " UINPUT_PATH ": %s; put the udev rule " RULE
                " in /etc/udev/rules.d and run `modprobe uinput`, or pass it into the container",
                strerror(errno));
}

struct libevdev *uinput_describe(const char *name)
{
    struct libevdev *description = or_abort(libevdev_new());
    libevdev_set_name(description, name);
    libevdev_set_id_bustype(description, BUS_VIRTUAL);
    return description;
}

void uinput_add_axis(struct libevdev *description, unsigned code, int minimum, int maximum,
                     int resolution)
{
    struct input_absinfo axis = {.minimum = minimum, .maximum = maximum, .resolution = resolution};
    libevdev_enable_event_code(description, EV_ABS, code, &axis);
}

struct libevdev_uinput *uinput_create(struct libevdev *description, struct error *error)
{
    struct libevdev_uinput *device = NULL;
    int result =
        libevdev_uinput_create_from_device(description, LIBEVDEV_UINPUT_OPEN_MANAGED, &device);
    libevdev_free(description);
    if (result < 0) {
        if (uinput_is_usable(error))
            error_set(error, UINPUT_PATH " has refused a device: %s", strerror(-result));
        return NULL;
    }
    fcntl(libevdev_uinput_get_fd(device), F_SETFL, O_NONBLOCK);
    return device;
}
