// A stream from one node. PipeWire's data thread times what it gives and queues it, so that a busy
// loop loses nothing. The calls and events are on the loop of the core's context.
#pragma once

#include <pipewire/pipewire.h>

#include "base/error.h"
#include "daemon/audio/mixer.h"
#include "daemon/audio/nodes.h"

// None may destroy the tap.
struct tap_events {
    void (*linked)(void *data);
    void (*chunk)(void *data, const struct chunk *chunk);
    void (*broken)(void *data, const char *reason);
};

struct tap;

struct tap *tap_create(struct pw_core *core, const struct audio_node *node,
                       const struct tap_events *events, void *data, struct error *error);
void tap_destroy(struct tap *tap);

// The id of the stream's own node.
uint32_t tap_node_id(struct tap *tap);
// As mixer_channels_needed for the node, or 0 until it has told its format.
int tap_channels(const struct tap *tap);
