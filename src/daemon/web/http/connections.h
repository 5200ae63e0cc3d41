// Every accepted socket, from its first byte to its end. Until it has proved its access it counts
// as a stranger, and strangers are limited in number and in time.
#pragma once

#include <libwebsockets.h>

#include "base/limits.h"
#include "daemon/web/files/file_job.h"
#include "daemon/web/site.h"

enum {
    STRANGERS_MAX = 128,
    CONNECTIONS_MAX = STRANGERS_MAX + CLIENTS_MAX + FILE_JOBS_MAX
};

// Starts zeroed, but for the site.
struct connections {
    struct site *site;
    struct connection *list[CONNECTIONS_MAX]; // oldest first
    int count;
};

// For libwebsockets, which calls it for all that happens on a socket.
lws_callback_function connections_callback;

// Takes the descriptor.
void connections_adopt(struct connections *connections, struct lws_vhost *vhost, int fd);

// Ends the strangers whose time is up, and tends the viewers. Not from the library's callbacks.
void connections_tend(struct connections *connections);

// Closes the WebSockets, and returns whether any is still there.
bool connections_say_goodbye(struct connections *connections);
