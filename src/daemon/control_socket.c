#include "daemon/control_socket.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/text.h"

// In the order in which they are tried. A shell from su, cron or `docker exec` may lack the
// variable that the daemon had, or have one that it lacked.
enum place {
    PLACE_VARIABLE,
    PLACE_USUAL,
    PLACE_TMP,
    PLACE_COUNT
};

enum {
    ANSWER_SECONDS = 5
};

// Returns false when there is no such place, or the address would not fit.
static bool address_at(enum place place, const char *instance, char folder[PATH_MAX],
                       struct sockaddr_un *address)
{
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    if (place == PLACE_VARIABLE && !(runtime && runtime[0] == '/'))
        return false;
    if (place == PLACE_VARIABLE)
        snprintf(folder, PATH_MAX, "%s/punktd", runtime);
    else
        snprintf(folder, PATH_MAX, place == PLACE_USUAL ? "/run/user/%u/punktd" : "/tmp/punktd-%u",
                 getuid());
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    return snprintf(address->sun_path, sizeof address->sun_path, "%s/%s.sock", folder, instance) <
           (int)sizeof address->sun_path;
}

// Anyone can make a folder in /tmp, so whose it is has to be checked.
static bool is_private(const char *folder)
{
    struct stat file;
    return lstat(folder, &file) == 0 && S_ISDIR(file.st_mode) && file.st_uid == getuid() &&
           !(file.st_mode & (S_IWGRP | S_IWOTH));
}

bool control_address_create(const char *instance, struct sockaddr_un *address, struct error *error)
{
    char folder[PATH_MAX] = "";
    for (int place = 0; place < PLACE_COUNT; place++) {
        if (address_at(place, instance, folder, address) &&
            (mkdir(folder, 0700) == 0 || errno == EEXIST) && is_private(folder))
            return true;
    }
    return fail(error,
                "no folder for the control socket: %.200s is not this user's alone; "
                "set XDG_RUNTIME_DIR",
                folder);
}

bool control_send(int socket, const json_t *message)
{
    char *text = json_dumps(message, JSON_COMPACT);
    bool sent = text && send(socket, text, strlen(text), MSG_NOSIGNAL) > 0;
    free(text);
    return sent;
}

json_t *control_receive(int socket)
{
    char text[CONTROL_MESSAGE_MAX];
    ssize_t size = recv(socket, text, sizeof text, 0);
    return size > 0 ? json_loadb(text, size, 0, NULL) : NULL;
}

static bool connect_to_daemon(int socket, const char *instance)
{
    struct timeval patience = {.tv_sec = ANSWER_SECONDS};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    for (int place = 0; place < PLACE_COUNT; place++) {
        char folder[PATH_MAX];
        struct sockaddr_un address;
        if (address_at(place, instance, folder, &address) && is_private(folder) &&
            connect(socket, (struct sockaddr *)&address, sizeof address) == 0)
            return true;
    }
    return false;
}

json_t *control_ask(const char *instance, json_t *request, struct error *error)
{
    json_auto_t *owned = request;
    CLEANUP(close_fd) int daemon = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (!connect_to_daemon(daemon, instance)) {
        bool named = strcmp(instance, "default") != 0;
        error_set(error, "punktd is not running for this user%s%s", named ? " under the name " : "",
                  named ? instance : "");
        return NULL;
    }
    json_auto_t *reply = control_send(daemon, owned) ? control_receive(daemon) : NULL;
    const char *refusal = json_string_value(json_object_get(reply, "error"));
    if (reply && !refusal)
        return json_incref(reply);
    error_set(error, "%s", refusal ? refusal : "the daemon does not answer");
    return NULL;
}
