#include "daemon/audio/nodes.h"

#include <pipewire/keys.h>

#include "base/properties.h"
#include "base/text.h"
#include "config/config.h"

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

static void forget(struct audio_node *node)
{
    spa_list_remove(&node->link);
    free(node);
}

void nodes_finish(struct nodes *nodes)
{
    struct audio_node *node, *next;
    spa_list_for_each_safe (node, next, &nodes->all, link)
        forget(node);
}

void nodes_add(struct nodes *nodes, uint32_t id, const struct spa_dict *properties)
{
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (strcmp(property_text(properties, PW_KEY_MEDIA_CLASS), kinds[i].class) != 0)
            continue;
        struct audio_node *node = NEW(struct audio_node);
        node->id = id;
        node->serial = property_number(properties, PW_KEY_OBJECT_SERIAL);
        node->kind = kinds[i].kind;
        node->priority = (int)property_number(properties, PW_KEY_PRIORITY_SESSION);
        TEXT_COPY(node->name, property_text(properties, PW_KEY_NODE_NAME));
        spa_list_append(&nodes->all, &node->link);
    }
}

struct audio_node *nodes_get(const struct nodes *nodes, uint32_t id)
{
    struct audio_node *node;
    spa_list_for_each (node, &nodes->all, link)
        if (node->id == id)
            return node;
    return NULL;
}

void nodes_remove(struct nodes *nodes, uint32_t id)
{
    struct audio_node *node = nodes_get(nodes, id);
    if (node)
        forget(node);
}

static bool may_be_default(const struct audio_node *node, const char *default_name)
{
    return !default_name[0] || strcmp(node->name, default_name) == 0;
}

static bool is_meant(const struct nodes *nodes, const struct audio_node *node, const char *name)
{
    if (strcmp(name, "auto") == 0)
        return node->kind == NODE_SINK && may_be_default(node, nodes->default_sink);
    if (strcmp(name, DEFAULT_MICROPHONE) == 0)
        return node->kind == NODE_SOURCE && may_be_default(node, nodes->default_source);
    // PulseAudio's tools list what a sink plays as NAME.monitor.
    size_t length = strlen(node->name);
    return strncmp(name, node->name, length) == 0 &&
           (!name[length] || (node->kind == NODE_SINK && strcmp(name + length, ".monitor") == 0));
}

// As a session manager chooses.
static bool is_better(const struct audio_node *node, const struct audio_node *other)
{
    if (node->priority != other->priority)
        return node->priority > other->priority;
    return node->serial > other->serial;
}

const struct audio_node *nodes_find(const struct nodes *nodes, const char *name)
{
    const struct audio_node *node, *best = NULL;
    spa_list_for_each (node, &nodes->all, link)
        if (is_meant(nodes, node, name) && (!best || is_better(node, best)))
            best = node;
    return best;
}

void nodes_list(const struct nodes *nodes, char *text, size_t size)
{
    const struct audio_node *node;
    spa_list_for_each (node, &nodes->all, link)
        text_append(text, size, ", \"%s\"", node->name);
}
