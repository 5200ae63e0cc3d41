#include "daemon/desktop/headless.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/home.h"
#include "base/local_socket.h"

bool headless_is_joined(void)
{
    const char *address = getenv("DBUS_SESSION_BUS_ADDRESS");
    return address && strstr(address, DESKTOP_FOLDER_PREFIX);
}

bool headless_is_sized(const desktop_folder folder)
{
    const char *joined = headless_is_joined() ? getenv("PIPEWIRE_RUNTIME_DIR") : NULL;
    char path[PATH_MAX];
    if (!folder[0] && !joined)
        return false;
    snprintf(path, sizeof path, "%s/sized", folder[0] ? folder : joined);
    return access(path, F_OK) == 0;
}

// punktd-desktop locks its folder before it starts anything, and for as long as it runs.
static bool is_running(const desktop_folder folder)
{
    CLEANUP(close_fd) int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

// `systemctl enable` has made a link to its unit under this configuration folder.
static bool is_enabled_in(const char *config, const char *name)
{
    char pattern[PATH_MAX + 128];
    snprintf(pattern, sizeof pattern, "%s/systemd/user/*.wants/punktd-desktop{@%s%s}.service",
             config, name, strcmp(name, "default") == 0 ? "," : "");
    glob_t links = {0};
    bool found = glob(pattern, GLOB_BRACE | GLOB_NOSORT, NULL, &links) == 0;
    globfree(&links);
    return found;
}

static bool is_enabled(const char *name)
{
    const char *chosen = getenv("XDG_CONFIG_HOME");
    char config[PATH_MAX];
    return (home_expand(config, chosen && *chosen ? chosen : "~/.config") &&
            is_enabled_in(config, name)) ||
           is_enabled_in("/etc", name);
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
        return snprintf(folder, size, "%s" DESKTOP_FOLDER_PREFIX "%s", runtime, name) < size;
    return snprintf(folder, size, "/tmp" DESKTOP_FOLDER_PREFIX "%u-%s", getuid(), name) < size &&
           folder_is_private(folder);
}

bool headless_find(const char *name, desktop_folder folder)
{
    desktop_folder found;
    if (!folder_for(name, found) || !(is_running(found) || is_enabled(name)))
        return false;
    memcpy(folder, found, sizeof found);
    return true;
}
