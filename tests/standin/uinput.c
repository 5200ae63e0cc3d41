// Preloaded, it takes the place of libevdev's virtual devices, for which only the guest has a
// kernel. Each is a named pipe in the folder UINPUT_DEVICES for as long as it is plugged in. An
// event that the device was not made for, or any use of one that is gone, aborts.
#include <err.h>
#include <fcntl.h>
#include <libevdev/libevdev-uinput.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

// Their places are used in turn, so that a late use is seen.
struct libevdev_uinput {
    unsigned number; // 0: unplugged
    int fd;
    uint8_t codes[EV_CNT][KEY_CNT / 8];
};

static void require(bool condition, const char *fault)
{
    if (condition)
        return;
    warnx("uinput's stand-in: %s", fault);
    abort();
}

static const char *path_of(const struct libevdev_uinput *device)
{
    static char path[PATH_MAX];
    require(device->number, "the device is unplugged");
    snprintf(path, sizeof path, "%s/%u", getenv("UINPUT_DEVICES"), device->number);
    return path;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libevdev's are abbreviated
int libevdev_uinput_create_from_device(const struct libevdev *description, int fd,
                                       struct libevdev_uinput **created)
{
    static struct libevdev_uinput devices[64];
    static unsigned count;
    struct libevdev_uinput *device = NULL;
    for (unsigned tries = 0; tries < 64 && (!device || device->number); tries++)
        device = &devices[count++ % 64];
    require(fd == LIBEVDEV_UINPUT_OPEN_MANAGED && !device->number, "no device can be made");
    *device = (struct libevdev_uinput){.number = count};
    for (unsigned type = 0; type < EV_CNT; type++) {
        for (unsigned code = 0; code < KEY_CNT; code++)
            device->codes[type][code / 8] |= libevdev_has_event_code(description, type, code)
                                             << code % 8;
    }
    require(mkfifo(path_of(device), 0600) == 0, "UINPUT_DEVICES is no folder");
    device->fd = open(path_of(device), O_RDWR | O_CLOEXEC);
    *created = device;
    return 0;
}

int libevdev_uinput_get_fd(const struct libevdev_uinput *device)
{
    require(device->number, "the device is unplugged");
    return device->fd;
}

int libevdev_uinput_write_event(const struct libevdev_uinput *device, unsigned type, unsigned code,
                                int value)
{
    (void)value;
    require(device->number, "the device is unplugged");
    require(type < EV_CNT && code < KEY_CNT && device->codes[type][code / 8] >> code % 8 & 1,
            "the device has no such event");
    return 0;
}

void libevdev_uinput_destroy(struct libevdev_uinput *device)
{
    if (!device)
        return;
    require(unlink(path_of(device)) == 0 && close(device->fd) == 0, "its descriptor was closed");
    device->number = 0;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
