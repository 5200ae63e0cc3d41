// Announces the host on the local network through Avahi, whenever that runs. On the daemon's loop.
#pragma once

#include <systemd/sd-event.h>

#include "config/config.h"

struct discovery;

// `listen` has the HTTP port, and decides on which networks it is announced: on none for a loopback
// address. Both arguments are copied. A name that is taken gets a number.
struct discovery *discovery_create(sd_event *loop, const char *name, const struct address *listen);
// Withdraws the announcement. NULL is allowed.
void discovery_destroy(struct discovery *discovery);

// For the status: under which name it is announced, or why it is not.
const char *discovery_detail(const struct discovery *discovery);
