// Sockets at the addresses that the config gives, and addresses as it spells them.
#pragma once

#include <sys/socket.h>

#include "config/config.h"

// Binds one that does not block, and listens on it if it is a stream. `[::]` takes IPv4 too.
// Returns -1 with errno set.
int socket_open(const struct address *address, int type);
// Why that has failed, and what to do about it in `[section] listen`.
void socket_explain(const struct address *address, const char *section, int cause,
                    struct error *error);

void socket_set(int fd, int level, int name, int value);

// IPv4 is spelt as such, also on a socket for both.
struct address socket_own_address(int fd);
struct address socket_peer_address(int fd);

// The index of the network interface that has this address, or 0. None has 0.0.0.0 or ::.
int interface_with_address(const char *host);
