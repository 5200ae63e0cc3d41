// A listening TCP socket, on the daemon's loop. A reload can try another address before it gives up
// this one.
#pragma once

#include <systemd/sd-event.h>

#include "config/config.h"

struct listener {
    sd_event_source *source;
    struct address bound; // with the port that the system chose, if the config left that open
    void (*accepted)(void *data, int fd); // takes the descriptor
    void *data;
};

// `old` may be NULL. If it has the same port, it stops listening for the new one, and listens again
// if that fails. `section` is the config's section whose `listen` gave the address.
struct listener *listener_create(sd_event *loop, const struct address *address, const char *section,
                                 struct listener *old, void (*accepted)(void *data, int fd),
                                 void *data, struct error *error);
void listener_destroy(struct listener *listener);

// An address of this machine at which it can be reached. That is the bound one, unless it is bound
// to them all.
struct address listener_public_address(const struct listener *listener);

// When too many strangers are connected, the oldest from the host that has the most makes way. So a
// crowd pushes out its own, and even from the same host a newcomer has its turn. Takes each one's
// host, oldest first, and returns its index.
int choose_stranger_to_drop(const char *const *hosts, int count);
