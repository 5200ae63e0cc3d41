// The asking side of the control socket.
#pragma once

#include <jansson.h>

#include "base/error.h"

enum {
    CONTROL_MESSAGE_MAX = 64 << 10
};

#define CONTROL_ENDING "sock"

// Takes the request, and returns the daemon's reply as a new reference, or NULL.
json_t *control_ask(const char *instance, json_t *request, struct error *error);

// One message each. Receiving returns NULL for anything that is not JSON.
bool control_send(int socket, const json_t *message);
json_t *control_receive(int socket);

// Whether a daemon of this name runs.
bool control_is_served(const char *instance);
