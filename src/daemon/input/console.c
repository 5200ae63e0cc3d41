#include "daemon/input/console.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <systemd/sd-login.h>

static void free_text(char **text)
{
    free(*text);
}

// A desktop on any other bus may be nested or headless, whoever is logged in at the machine.
static bool is_on_login_bus(void)
{
    char own[64];
    int length = snprintf(own, sizeof own, "unix:path=/run/user/%u/bus", getuid());
    const char *address = getenv("DBUS_SESSION_BUS_ADDRESS"), *runtime = getenv("XDG_RUNTIME_DIR");
    if (address)
        return strncmp(address, own, length) == 0 && (!address[length] || address[length] == ',');
    snprintf(own, sizeof own, "/run/user/%u", getuid());
    return runtime && strcmp(runtime, own) == 0;
}

bool console_shows_our_desktop(struct error *error)
{
    if (!is_on_login_bus())
        return fail(error, "uinput may not reach it, as it has a session bus of its own");
    CLEANUP(free_text) char *session = NULL;
    CLEANUP(free_text) char *type = NULL;
    uid_t user;
    if (sd_seat_get_active("seat0", &session, &user) < 0 || user != getuid() ||
        sd_session_get_type(session, &type) < 0 ||
        (strcmp(type, "wayland") != 0 && strcmp(type, "x11") != 0))
        return fail(error, "uinput would not reach it, as it is not on the machine's own screen");
    return true;
}

// Counts the connectors' files that start with this letter.
static int count_connectors(const char *pattern, char wanted)
{
    glob_t paths = {0};
    int count = 0;
    glob(pattern, GLOB_NOSORT, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        char first = 0;
        CLEANUP(close_fd) int fd = open(paths.gl_pathv[i], O_RDONLY | O_CLOEXEC);
        count += fd >= 0 && read(fd, &first, 1) == 1 && first == wanted;
    }
    globfree(&paths);
    return count;
}

int console_monitors(void)
{
    return count_connectors("/sys/class/drm/card*-*/enabled", 'e'); // or "disabled"
}

int console_connected_monitors(void)
{
    return count_connectors("/sys/class/drm/card*-*/status", 'c'); // or "disconnected"
}
