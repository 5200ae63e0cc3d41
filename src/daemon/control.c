#include "daemon/control.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>

#include "base/accept.h"
#include "base/json.h"
#include "base/local_socket.h"

#define CONTROL_ENDING "sock"

enum {
    CONTROL_MESSAGE_MAX = 256 << 10,
    ANSWER_SECONDS = 5,
    CALLERS_MAX = 64
};

struct control {
    control_handler *handler;
    void *data;
    struct sockaddr_un address;
    int lock, socket;
    sd_event_source *listener;
    // A ring: a client that never asks makes way for a later one.
    sd_event_source *clients[CALLERS_MAX];
    unsigned accepted;
};

static bool send_json(int socket, const json_t *message)
{
    char *text = json_dumps(message, JSON_COMPACT);
    bool sent = text && send(socket, text, strlen(text), MSG_NOSIGNAL) > 0;
    free(text);
    return sent;
}

// NULL for anything that is not JSON.
static json_t *receive_json(int socket)
{
    char text[CONTROL_MESSAGE_MAX];
    ssize_t size = recv(socket, text, sizeof text, 0);
    return size > 0 ? json_loadb(text, size, 0, NULL) : NULL;
}

static int on_request(sd_event_source *client, int socket, UNUSED uint32_t events, void *data)
{
    struct control *control = data;
    struct error error = {.text = "the request is not JSON"};
    json_auto_t *request = receive_json(socket);
    json_auto_t *reply = request ? control->handler(control->data, request, &error) : NULL;
    if (!reply)
        reply = json_pack("{so}", "error", json_from_text(error.text));
    send_json(socket, reply);
    for (int i = 0; i < CALLERS_MAX; i++) {
        if (control->clients[i] == client)
            control->clients[i] = sd_event_source_disable_unref(client);
    }
    return 0;
}

static int on_client(sd_event_source *listener, UNUSED int socket, UNUSED uint32_t events,
                     void *data)
{
    struct control *control = data;
    int fd = accept_from(listener);
    if (fd < 0)
        return 0;
    sd_event_source **client = &control->clients[control->accepted++ % CALLERS_MAX];
    *client = sd_event_source_disable_unref(*client);
    if (sd_event_add_io(sd_event_source_get_event(listener), client, fd, EPOLLIN, on_request,
                        control) < 0)
        close(fd);
    else
        sd_event_source_set_io_fd_own(*client, true);
    return 0;
}

// A lock tells whether the name is taken: the kernel releases it after a crash, while a socket's
// file would stay.
static bool take_name(struct control *control, const char *instance, struct error *error)
{
    char path[sizeof control->address.sun_path + 8];
    snprintf(path, sizeof path, "%s.lock", control->address.sun_path);
    control->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (control->lock >= 0 && flock(control->lock, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        return fail(error,
                    "punktd is already running as \"%s\": stop it, or give this one a --name",
                    instance);
    return fail(error, "%s: %s", path, strerror(errno));
}

static bool start_listening(struct control *control, sd_event *loop, struct error *error)
{
    const char *path = control->address.sun_path;
    control->socket = local_listen(&control->address, error);
    if (control->socket < 0)
        return false;
    int result =
        sd_event_add_io(loop, &control->listener, control->socket, EPOLLIN, on_client, control);
    return result >= 0 || fail(error, "%s: %s", path, strerror(-result));
}

struct control *control_create(sd_event *loop, const char *instance, control_handler *handler,
                               void *data, struct error *error)
{
    struct control *control = NEW(struct control);
    *control = (struct control){handler, data, .lock = -1, .socket = -1};
    if (local_address_create(instance, CONTROL_ENDING, &control->address, error) &&
        take_name(control, instance, error) && start_listening(control, loop, error))
        return control;
    control_destroy(control);
    return NULL;
}

void control_destroy(struct control *control)
{
    if (!control)
        return;
    for (int i = 0; i < CALLERS_MAX; i++)
        sd_event_source_disable_unref(control->clients[i]);
    sd_event_source_disable_unref(control->listener);
    if (control->socket >= 0)
        unlink(control->address.sun_path);
    close_fd(&control->socket);
    close_fd(&control->lock);
    free(control);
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
    json_auto_t *reply = send_json(daemon, owned) ? receive_json(daemon) : NULL;
    const char *refusal = json_string_value(json_object_get(reply, "error"));
    if (reply && !refusal)
        return json_incref(reply);
    error_set(error, "%s", refusal ? refusal : "the daemon does not answer");
    return NULL;
}

json_t *control_ask_all(void)
{
    json_t *statuses = json_object();
    glob_t sockets;
    local_find_sockets(CONTROL_ENDING, &sockets);
    for (size_t i = 0; i < sockets.gl_pathc; i++) {
        char *name = strrchr(sockets.gl_pathv[i], '/') + 1;
        *strrchr(name, '.') = '\0';
        if (json_object_get(statuses, name) || !control_is_served(name))
            continue;
        struct error error;
        json_t *status = control_ask(name, json_pack("{ss}", "command", "status"), &error);
        json_object_set_new(statuses, name,
                            status ? status
                                   : json_pack("{ss ss}", "state", "stuck", "detail", error.text));
    }
    globfree(&sockets);
    return statuses;
}
