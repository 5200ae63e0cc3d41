// Watches the graph for a consumer that is really running. A stream is told that it streams a
// little before that, and what it sends in between is lost.
#pragma once

#include <pipewire/pipewire.h>

struct peers;

struct peers *peers_create(struct pw_core *core);
void peers_destroy(struct peers *peers);

// Whether the node has links, and each is active and ends in a running node.
bool peers_listening(const struct peers *peers, uint32_t node);
