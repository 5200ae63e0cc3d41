#include "base/local_socket.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

// In the order in which they are tried. A shell from su, cron or `docker exec` may lack the
// variable that the daemon had, or have one that it lacked.
enum place {
    PLACE_VARIABLE,
    PLACE_USUAL,
    PLACE_TMP,
    PLACE_COUNT
};

enum {
    BACKLOG = 64
};

static bool is_in_tmp(const char *runtime)
{
    return strstr(runtime, "/tmp" DESKTOP_FOLDER_PREFIX) == runtime;
}

// `punktd-desktop --join` sets this variable too, and leaves XDG_RUNTIME_DIR alone.
const char *local_desktop_name(void)
{
    const char *runtime = getenv("PIPEWIRE_RUNTIME_DIR");
    const char *name = runtime ? strstr(runtime, DESKTOP_FOLDER_PREFIX) : NULL;
    if (!name)
        return NULL;
    name += strlen(DESKTOP_FOLDER_PREFIX);
    const char *after_uid = strchr(name, '-');
    return is_in_tmp(runtime) && after_uid ? after_uid + 1 : name;
}

// Returns false when there is no such place, or the address would not fit.
static bool address_at(enum place place, const char *instance, const char *ending,
                       char folder[PATH_MAX], struct sockaddr_un *address)
{
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    if (place == PLACE_VARIABLE && !(runtime && runtime[0] == '/'))
        return false;
    // A private desktop's folder lies in the user's runtime folder, or else in /tmp.
    const char *desktop = runtime ? strstr(runtime, DESKTOP_FOLDER_PREFIX) : NULL;
    if (place == PLACE_VARIABLE && desktop && is_in_tmp(runtime))
        return false;
    if (place == PLACE_VARIABLE)
        snprintf(folder, PATH_MAX, "%.*s/punktd", desktop ? (int)(desktop - runtime) : PATH_MAX,
                 runtime);
    else
        snprintf(folder, PATH_MAX, place == PLACE_USUAL ? "/run/user/%u/punktd" : "/tmp/punktd-%u",
                 getuid());
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    return snprintf(address->sun_path, sizeof address->sun_path, "%s/%s.%s", folder, instance,
                    ending) < (int)sizeof address->sun_path;
}

bool folder_is_private(const char *folder)
{
    struct stat file;
    return lstat(folder, &file) == 0 && S_ISDIR(file.st_mode) && file.st_uid == getuid() &&
           !(file.st_mode & (S_IWGRP | S_IWOTH));
}

bool local_address_create(const char *instance, const char *ending, struct sockaddr_un *address,
                          struct error *error)
{
    char folder[PATH_MAX] = "";
    for (int place = 0; place < PLACE_COUNT; place++) {
        if (address_at(place, instance, ending, folder, address) &&
            (mkdir(folder, 0700) == 0 || errno == EEXIST) && folder_is_private(folder))
            return true;
    }
    return fail(error,
                "no folder for the control socket: %.200s is not this user's alone; "
                "set XDG_RUNTIME_DIR",
                folder);
}

int local_listen(const struct sockaddr_un *address, struct error *error)
{
    const char *path = address->sun_path;
    unlink(path);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (const struct sockaddr *)address, sizeof *address) < 0 ||
        chmod(path, 0600) < 0 || listen(fd, BACKLOG) < 0) {
        error_set(error, "%s: %s", path, strerror(errno));
        close_fd(&fd);
    }
    return fd;
}

bool local_connect(int socket, const char *instance, const char *ending)
{
    for (int place = 0; place < PLACE_COUNT; place++) {
        char folder[PATH_MAX];
        struct sockaddr_un address;
        if (address_at(place, instance, ending, folder, &address) && folder_is_private(folder) &&
            connect(socket, (struct sockaddr *)&address, sizeof address) == 0)
            return true;
    }
    return false;
}

void local_find_sockets(const char *ending, glob_t *found)
{
    *found = (glob_t){0};
    for (int place = 0; place < PLACE_COUNT; place++) {
        char folder[PATH_MAX];
        struct sockaddr_un address;
        if (address_at(place, "*", ending, folder, &address) && folder_is_private(folder))
            glob(address.sun_path, found->gl_pathc ? GLOB_APPEND : 0, NULL, found);
    }
}
