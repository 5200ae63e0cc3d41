#include "desktop/headless.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#define FOLDER_PREFIX "/punktd-desktop-"

bool headless_is_joined(void)
{
    const char *address = getenv("DBUS_SESSION_BUS_ADDRESS");
    return address && strstr(address, FOLDER_PREFIX);
}

// One that was killed leaves its sockets behind.
static bool has_bus(const desktop_folder folder)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s/bus", folder);
    CLEANUP(close_fd) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
}

bool headless_find(const char *name, desktop_folder folder)
{
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    desktop_folder found;
    if (!runtime || runtime[0] != '/' ||
        snprintf(found, sizeof found, "%s" FOLDER_PREFIX "%s", runtime, name) >=
            (int)sizeof found ||
        !has_bus(found))
        return false;
    memcpy(folder, found, sizeof found);
    return true;
}
