// One connection to PipeWire. It watches the nodes and the default sink, and keeps a tap on the one
// that is wanted.
#pragma once

#include <pipewire/pipewire.h>

#include "base/error.h"
#include "sound/chunk.h"

// On the context's loop. None may destroy the graph.
struct graph_events {
    void (*chunk)(void *data, const struct chunk *chunk);
    void (*state)(void *data, const char *detail);
    // The last event: this connection is of no more use.
    void (*broken)(void *data, const char *detail);
};

struct graph;

// `name` is the node's, or empty for the default sink. It is copied.
struct graph *graph_create(struct pw_context *context, const char *socket, const char *name,
                           const struct graph_events *events, void *data, struct error *error);
void graph_destroy(struct graph *graph);
