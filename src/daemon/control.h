// The Unix socket through which commands reach the daemon: one JSON request, one JSON reply. Only
// the daemon's user can get into its folder.
#pragma once

#include <jansson.h>
#include <systemd/sd-event.h>

#include "base/error.h"

// Returns the reply as a new reference, or NULL with the error set.
typedef json_t *control_handler(void *data, const json_t *request, struct error *error);

struct control;

// Fails if a daemon with this name is running already.
struct control *control_create(sd_event *loop, const char *instance, control_handler *handler,
                               void *data, struct error *error);
void control_destroy(struct control *control);

// The asking side. Takes the request, and returns the daemon's reply as a new reference, or NULL.
json_t *control_ask(const char *instance, json_t *request, struct error *error);

// Whether a daemon of this name runs.
bool control_is_served(const char *instance);

// The status of each of this user's daemons, by its name. A new reference.
json_t *control_ask_all(void);
