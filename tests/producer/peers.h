// Watches the graph for a consumer that is really running. A stream is told that it streams a
// little before that, and what it sends in between is lost.
#pragma once

#include <pipewire/pipewire.h>

struct peers;

struct peers *peers_create(struct pw_core *core);
void peers_destroy(struct peers *peers);

// Whether the node has links, and each is ready and joins two running nodes.
bool peers_listening(const struct peers *peers, uint32_t node);

// For a new pool. PipeWire tells when a link is ready again, but not when it stops being so.
void peers_await_links(struct peers *peers, uint32_t node);

// Changes with each new link of the node, and with each new pool. A link need not bring a pool: an
// idle node keeps its own for the next consumer.
unsigned peers_epoch(const struct peers *peers, uint32_t node);
