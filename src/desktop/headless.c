#include "desktop/headless.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/local_socket.h"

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

// As punktd-desktop chooses: the runtime folder if that is the user's, else /tmp.
static bool folder_for(const char *name, desktop_folder folder)
{
    char usual[32];
    snprintf(usual, sizeof usual, "/run/user/%u", getuid());
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    if (!runtime || runtime[0] != '/')
        runtime = usual;
    struct stat file;
    int size = sizeof(desktop_folder);
    if (stat(runtime, &file) == 0 && S_ISDIR(file.st_mode) && file.st_uid == getuid())
        return snprintf(folder, size, "%s" FOLDER_PREFIX "%s", runtime, name) < size;
    return snprintf(folder, size, "/tmp" FOLDER_PREFIX "%u-%s", getuid(), name) < size &&
           folder_is_private(folder);
}

bool headless_find(const char *name, desktop_folder folder)
{
    desktop_folder found;
    if (!folder_for(name, found) || !has_bus(found))
        return false;
    memcpy(folder, found, sizeof found);
    return true;
}
