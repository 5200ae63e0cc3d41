// Taking connections on the daemon's loop.
#pragma once

#include <systemd/sd-event.h>

// The next connection on the listener's socket, as a descriptor that does not block, or -1. For as
// long as descriptors or memory are lacking, the listener fires only a few times a second.
int accept_from(sd_event_source *listener);
