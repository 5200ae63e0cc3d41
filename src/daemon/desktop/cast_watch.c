#include "daemon/desktop/cast_watch.h"

#include <errno.h>

#include "base/clock.h"
#include "base/pipewire.h"
#include "base/properties.h"
#include "base/util.h"

enum {
    LINKS_MAX = 8
};

struct link {
    struct pw_proxy *proxy; // NULL: the entry is free
    uint32_t id;
    struct spa_hook listener;
    bool came_up;
};

struct cast_watch {
    uint32_t node;
    struct pipewire_client pipewire;
    struct pw_core *core;
    struct pw_registry *registry;
    struct spa_hook core_listener, registry_listener;

    struct link links[LINKS_MAX];
    int64_t failed_at; // when a link went that had never come up; NEVER: PipeWire has gone
};

static void on_link_info(void *data, const struct pw_link_info *info)
{
    struct link *link = data;
    link->came_up |= info->state >= PW_LINK_STATE_PAUSED;
}

static const struct pw_link_events link_events = {PW_VERSION_LINK_EVENTS, .info = on_link_info};

static void on_global(void *data, uint32_t id, UNUSED uint32_t permissions, const char *type,
                      UNUSED uint32_t version, const struct spa_dict *properties)
{
    struct cast_watch *watch = data;
    if (strcmp(type, PW_TYPE_INTERFACE_Link) != 0 ||
        property_number(properties, PW_KEY_LINK_OUTPUT_NODE) != watch->node)
        return;
    struct link *link = watch->links;
    while (link->proxy) {
        if (++link == watch->links + LINKS_MAX)
            return;
    }
    *link = (struct link){pw_registry_bind(watch->registry, id, type, PW_VERSION_LINK, 0), id};
    if (link->proxy)
        pw_proxy_add_object_listener(link->proxy, &link->listener, &link_events, link);
}

static void on_global_remove(void *data, uint32_t id)
{
    struct cast_watch *watch = data;
    if (id == watch->node) // PipeWire uses ids again
        watch->node = SPA_ID_INVALID;
    for (struct link *link = watch->links; link < watch->links + LINKS_MAX; link++) {
        if (!link->proxy || link->id != id)
            continue;
        if (!link->came_up)
            watch->failed_at = later(watch->failed_at, clock_now());
        pw_proxy_destroy(link->proxy);
        link->proxy = NULL;
    }
}

static const struct pw_registry_events registry_events = {
    PW_VERSION_REGISTRY_EVENTS, .global = on_global, .global_remove = on_global_remove};

static void on_core_error(void *data, uint32_t id, UNUSED int sequence, int result,
                          UNUSED const char *message)
{
    struct cast_watch *watch = data;
    if (id == PW_ID_CORE && result == -EPIPE)
        watch->failed_at = NEVER;
}

static const struct pw_core_events core_events = {PW_VERSION_CORE_EVENTS, .error = on_core_error};

static bool start(struct cast_watch *watch, sd_event *loop)
{
    if (!pipewire_client_open(&watch->pipewire, loop, &(struct error){0}))
        return false;
    watch->core = pw_context_connect(watch->pipewire.context, NULL, 0);
    watch->registry =
        watch->core ? pw_core_get_registry(watch->core, PW_VERSION_REGISTRY, 0) : NULL;
    if (!watch->registry)
        return false;
    pw_core_add_listener(watch->core, &watch->core_listener, &core_events, watch);
    pw_registry_add_listener(watch->registry, &watch->registry_listener, &registry_events, watch);
    return true;
}

struct cast_watch *cast_watch_create(sd_event *loop, uint32_t node)
{
    struct cast_watch *watch = NEW(struct cast_watch);
    watch->node = node;
    if (start(watch, loop))
        return watch;
    cast_watch_destroy(watch);
    return NULL;
}

void cast_watch_destroy(struct cast_watch *watch)
{
    if (!watch)
        return;
    for (struct link *link = watch->links; link < watch->links + LINKS_MAX; link++) {
        if (link->proxy)
            pw_proxy_destroy(link->proxy);
    }
    if (watch->registry)
        pw_proxy_destroy((struct pw_proxy *)watch->registry);
    pipewire_client_close(&watch->pipewire); // which disconnects the core
    free(watch);
}

bool cast_watch_saw_failure(const struct cast_watch *watch, int64_t since)
{
    if (!watch)
        return false;
    for (const struct link *link = watch->links; link < watch->links + LINKS_MAX; link++) {
        if (link->proxy && !link->came_up)
            return true;
    }
    return watch->failed_at && watch->failed_at > since;
}
