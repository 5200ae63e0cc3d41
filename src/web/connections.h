// Every socket that has been accepted, from its first byte to its end. Until it is a viewer's it is
// a stranger's, and strangers are limited in number and in time. On the server's thread.
#pragma once

#include <libwebsockets.h>

#include "web/audience.h"

enum {
    STRANGERS_MAX = 128,
    CONNECTIONS_MAX = STRANGERS_MAX + VIEWERS_MAX
};

// Starts zeroed, but for the audience and its hub.
struct connections {
    struct audience audience;
    struct connection *list[CONNECTIONS_MAX]; // oldest first
    int count;
};

// For libwebsockets, which calls it for all that happens on a socket.
lws_callback_function connections_callback;

// Takes the descriptor.
void connections_adopt(struct connections *connections, struct lws_vhost *vhost, int fd);

void connections_offer_status(struct connections *connections, const struct letter *status);

// Ends the strangers whose time is up.
void connections_expire(struct connections *connections);

// Closes the WebSockets, and returns whether any is still there.
bool connections_say_goodbye(struct connections *connections);
