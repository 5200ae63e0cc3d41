#include "daemon/control_socket.h"

#include <string.h>
#include <sys/socket.h>

#include "base/local_socket.h"

enum {
    ANSWER_SECONDS = 5
};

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
    return local_connect(socket, instance, CONTROL_ENDING);
}

bool control_is_served(const char *instance)
{
    CLEANUP(close_fd) int daemon = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    return connect_to_daemon(daemon, instance);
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
