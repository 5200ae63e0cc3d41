// The PipeWire nodes that have sound to give, and which of them `[audio] source` means.
#pragma once

#include <spa/utils/dict.h>
#include <spa/utils/list.h>

#include "base/util.h"

enum node_kind {
    NODE_SINK,
    NODE_SOURCE, // such as a microphone
    NODE_PROGRAM
};

struct audio_node {
    struct spa_list link;
    uint32_t id;
    uint64_t serial; // unlike the id, never used again
    enum node_kind kind;
    int priority;
    char name[256];
};

struct nodes {
    struct spa_list all;
    char default_sink[256], default_source[256]; // empty: the session manager names none
};

void nodes_init(struct nodes *nodes);
void nodes_finish(struct nodes *nodes);

// Other kinds of node, and unknown ids, are ignored.
void nodes_add(struct nodes *nodes, uint32_t id, const struct spa_dict *properties);
void nodes_remove(struct nodes *nodes, uint32_t id);
// NULL if it is no audio node.
struct audio_node *nodes_get(const struct nodes *nodes, uint32_t id);

// The node that `name` means, which may be `auto` or `@DEFAULT_SOURCE@`. NULL: it is not there.
const struct audio_node *nodes_find(const struct nodes *nodes, const char *name);
// Appends the names that could be asked for.
void nodes_list(const struct nodes *nodes, char *text, size_t size);
