// One connection to PipeWire. It watches the nodes and the default sink, and keeps a tap on the one
// that is wanted.
#pragma once

#include <pipewire/pipewire.h>

#include "base/error.h"
#include "daemon/audio/mixer.h"

// On the context's loop. None may destroy the graph.
struct graph_events {
    void (*chunk)(void *data, const struct chunk *chunk);
    // With `names`, those of the nodes that there are, the user may have made a mistake.
    void (*state)(void *data, const char *detail, const char *names);
    // The last event: this connection is of no more use.
    void (*broken)(void *data, const char *detail);
};

struct graph;

// `name` is as for nodes_find(), and is copied.
struct graph *graph_create(struct pw_context *context, const char *socket, const char *name,
                           const struct graph_events *events, void *data, struct error *error);
void graph_destroy(struct graph *graph);

// While this is over 2, a headless desktop's programs play into a sink with so many channels.
void graph_set_channels(struct graph *graph, int channels);
// As tap_channels, and 2 while the node is missing.
int graph_node_channels(const struct graph *graph);
