#include "sound/nodes.h"

#include <pipewire/keys.h>

#include "base/properties.h"
#include "base/text.h"

static const struct {
    const char *class;
    enum node_kind kind;
} kinds[] = {
    {"Audio/Sink", NODE_SINK},
    {"Audio/Source", NODE_SOURCE},
    {"Audio/Source/Virtual", NODE_SOURCE},
    {"Audio/Duplex", NODE_SOURCE}, // it can be the default sink, but what it gives is its input
    {"Stream/Output/Audio", NODE_PROGRAM},
};

void nodes_init(struct nodes *nodes)
{
    *nodes = (struct nodes){0};
    spa_list_init(&nodes->all);
}

static void forget(struct sound_node *node)
{
    spa_list_remove(&node->link);
    free(node);
}

void nodes_finish(struct nodes *nodes)
{
    struct sound_node *node, *next;
    spa_list_for_each_safe (node, next, &nodes->all, link)
        forget(node);
}

void nodes_add(struct nodes *nodes, uint32_t id, const struct spa_dict *properties)
{
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (strcmp(property_text(properties, PW_KEY_MEDIA_CLASS), kinds[i].class) != 0)
            continue;
        struct sound_node *node = NEW(struct sound_node);
        node->id = id;
        node->serial = property_number(properties, PW_KEY_OBJECT_SERIAL);
        node->kind = kinds[i].kind;
        node->priority = (int)property_number(properties, PW_KEY_PRIORITY_SESSION);
        TEXT_COPY(node->name, property_text(properties, PW_KEY_NODE_NAME));
        spa_list_append(&nodes->all, &node->link);
    }
}

struct sound_node *nodes_get(const struct nodes *nodes, uint32_t id)
{
    struct sound_node *node;
    spa_list_for_each (node, &nodes->all, link)
        if (node->id == id)
            return node;
    return NULL;
}

void nodes_remove(struct nodes *nodes, uint32_t id)
{
    struct sound_node *node = nodes_get(nodes, id);
    if (node)
        forget(node);
}

static bool is_meant(const struct nodes *nodes, const struct sound_node *node, const char *name)
{
    if (!name[0])
        return node->kind == NODE_SINK &&
               (!nodes->default_sink[0] || strcmp(node->name, nodes->default_sink) == 0);
    // PulseAudio's tools list what a sink plays as NAME.monitor.
    size_t length = strlen(node->name);
    return strncmp(name, node->name, length) == 0 &&
           (!name[length] || (node->kind == NODE_SINK && strcmp(name + length, ".monitor") == 0));
}

// As a session manager chooses.
static bool is_better(const struct sound_node *node, const struct sound_node *other)
{
    if (node->priority != other->priority)
        return node->priority > other->priority;
    return node->serial > other->serial;
}

const struct sound_node *nodes_find(const struct nodes *nodes, const char *name)
{
    const struct sound_node *node, *best = NULL;
    spa_list_for_each (node, &nodes->all, link)
        if (is_meant(nodes, node, name) && (!best || is_better(node, best)))
            best = node;
    return best;
}
