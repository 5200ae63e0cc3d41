// The UDP ports, which all clients share.
#pragma once

#include <netinet/in.h>
#include <systemd/sd-event.h>

#include "config/config.h"

enum {
    BATCH_BYTES = 65000, // what the kernel takes as one datagram to cut up
    BATCH_MAX = 64
};

// Where a datagram came from, and the address that it reached. Answers go back the same way.
struct udp_path {
    struct udp_port *port; // NULL: there is none yet
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } peer;
    union {
        struct in_pktinfo v4;
        struct in6_pktinfo v6;
    } local;
    int traffic_class; // DSCP times four
    bool cannot_segment;
};

// Set the first two members, and open it. It must not move.
struct udp_port {
    void (*received)(void *data, const uint8_t *bytes, size_t size, const struct udp_path *path);
    void *data;
    sd_event_source *source;
};

bool udp_port_open(struct udp_port *port, sd_event *loop, const struct address *address,
                   struct error *error);
// It need not be open.
void udp_port_close(struct udp_port *port);

bool udp_same_peer(const struct udp_path *a, const struct udp_path *b);

// Sends a batch of datagrams, each of `size` bytes, in one call. Returns how many are done with,
// which is fewer only if the socket is full. Those that the system refuses count as lost.
int udp_send(struct udp_path *path, const void *datagrams, size_t size, int count);
