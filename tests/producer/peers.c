#include "peers.h"

#include <stdlib.h>
#include <string.h>

#include "fail.h"

// A node or a link. It lives in its proxy's user data.
struct object {
    struct spa_list entry;
    struct pw_proxy *proxy;
    struct spa_hook listener;
    uint32_t id;
    uint32_t from, to; // A link's nodes.
    unsigned epoch;
    bool running;
};

struct peers {
    struct pw_registry *registry;
    struct spa_hook listener;
    struct spa_list objects;
    unsigned epochs;
};

static void on_node(void *data, const struct pw_node_info *info)
{
    struct object *node = data;
    node->running = info->state == PW_NODE_STATE_RUNNING;
}

static void on_link(void *data, const struct pw_link_info *info)
{
    struct object *link = data;
    link->from = info->output_node_id;
    link->to = info->input_node_id;
    // After a renegotiation, PipeWire 0.3.65 goes on calling a link paused.
    link->running = info->state >= PW_LINK_STATE_PAUSED;
}

static void on_global(void *data, uint32_t id, uint32_t permissions, const char *type,
                      uint32_t version, const struct spa_dict *properties)
{
    static const struct pw_node_events node_events = {PW_VERSION_NODE_EVENTS, .info = on_node};
    static const struct pw_link_events link_events = {PW_VERSION_LINK_EVENTS, .info = on_link};
    struct peers *peers = data;
    (void)permissions, (void)properties;
    bool is_node = strcmp(type, PW_TYPE_INTERFACE_Node) == 0;
    if (!is_node && strcmp(type, PW_TYPE_INTERFACE_Link) != 0)
        return;
    struct pw_proxy *proxy =
        pw_registry_bind(peers->registry, id, type, version, sizeof(struct object));
    if (!proxy)
        fail("cannot watch object %u", id);
    struct object *object = pw_proxy_get_user_data(proxy);
    *object =
        (struct object){.proxy = proxy, .id = id, .from = SPA_ID_INVALID, .epoch = ++peers->epochs};
    pw_proxy_add_object_listener(proxy, &object->listener,
                                 is_node ? (const void *)&node_events : &link_events, object);
    spa_list_append(&peers->objects, &object->entry);
}

static struct object *find(const struct peers *peers, uint32_t id)
{
    struct object *object;
    spa_list_for_each (object, &peers->objects, entry) {
        if (object->id == id)
            return object;
    }
    return NULL;
}

static bool is_running(const struct peers *peers, uint32_t id)
{
    const struct object *node = find(peers, id);
    return node && node->running;
}

static void forget(struct object *object)
{
    spa_list_remove(&object->entry);
    spa_hook_remove(&object->listener);
    pw_proxy_destroy(object->proxy);
}

static void on_global_remove(void *data, uint32_t id)
{
    struct object *object = find(data, id);
    if (object)
        forget(object);
}

struct peers *peers_create(struct pw_core *core)
{
    static const struct pw_registry_events events = {
        PW_VERSION_REGISTRY_EVENTS, .global = on_global, .global_remove = on_global_remove};
    struct peers *peers = allocate(sizeof(*peers));
    spa_list_init(&peers->objects);
    peers->registry = pw_core_get_registry(core, PW_VERSION_REGISTRY, 0);
    pw_proxy_add_object_listener((struct pw_proxy *)peers->registry, &peers->listener, &events,
                                 peers);
    return peers;
}

void peers_destroy(struct peers *peers)
{
    while (!spa_list_is_empty(&peers->objects))
        forget(spa_list_first(&peers->objects, struct object, entry));
    spa_hook_remove(&peers->listener);
    pw_proxy_destroy((struct pw_proxy *)peers->registry);
    free(peers);
}

bool peers_listening(const struct peers *peers, uint32_t node)
{
    bool linked = false;
    const struct object *link;
    spa_list_for_each (link, &peers->objects, entry) {
        if (link->from == SPA_ID_INVALID || link->from != node)
            continue;
        if (!link->running || !is_running(peers, link->from) || !is_running(peers, link->to))
            return false;
        linked = true;
    }
    return linked;
}

void peers_await_links(struct peers *peers, uint32_t node)
{
    struct object *link;
    spa_list_for_each (link, &peers->objects, entry) {
        if (link->from == node) {
            link->running = false;
            link->epoch = ++peers->epochs;
        }
    }
}

unsigned peers_epoch(const struct peers *peers, uint32_t node)
{
    unsigned newest = 0;
    const struct object *link;
    spa_list_for_each (link, &peers->objects, entry) {
        if (link->from == node)
            newest = SPA_MAX(newest, link->epoch);
    }
    return newest;
}
