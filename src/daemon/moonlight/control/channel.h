// One client's control channel: encrypted messages over ENet. It is handed the client's datagrams
// and hands back its own, so libenet, which knows neither IPv6 nor on which address a datagram
// came in, never sees the network, nor a stranger.
#pragma once

#include "base/error.h"
#include "daemon/moonlight/cipher.h"

enum {
    CONTROL_PACKET_MAX = 4096
};

// Neither may destroy the channel.
struct control_channel_events {
    void (*send)(void *data, const uint8_t *datagram, size_t size);
    // It has decrypted, and has not come before.
    void (*message)(void *data, unsigned type, const uint8_t *body, size_t size);
};

struct control_channel;

// Whether the datagram asks for a connection, and with which number.
bool control_channel_read_connect(const uint8_t *datagram, size_t size, uint32_t *number);

// NULL if there are too many open files. The cipher outlives it.
struct control_channel *control_channel_create(struct cipher *cipher,
                                               const struct control_channel_events *events,
                                               void *data);
void control_channel_destroy(struct control_channel *channel);

// Both return false once the channel has ended: with an empty error if the client has left.
bool control_channel_receive(struct control_channel *channel, const uint8_t *datagram, size_t size,
                             struct error *error);
// Ten times a second, to send again what was lost and to time the round trip.
bool control_channel_tend(struct control_channel *channel, struct error *error);

// Reliably, or not at all before the client has connected. `size` is small.
void control_channel_send(struct control_channel *channel, unsigned type, const void *body,
                          size_t size);

int64_t control_channel_round_trip(const struct control_channel *channel);
