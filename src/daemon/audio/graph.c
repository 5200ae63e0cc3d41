#include "daemon/audio/graph.h"

#include <errno.h>
#include <jansson.h>
#include <pipewire/extensions/metadata.h>

#include "base/properties.h"
#include "base/text.h"
#include "config/config.h"
#include "daemon/audio/tap.h"

#define HEADLESS_SINK "punktd-desktop" // as that program names it

struct graph {
    const struct graph_events *events;
    void *data;
    char name[256];
    bool broken;

    struct pw_core *core;
    struct pw_registry *registry;
    struct pw_metadata *defaults; // NULL: the session manager keeps none
    uint32_t defaults_id;
    struct spa_hook core_listener, registry_listener, defaults_listener;
    int awaited; // the round trip after which all that has changed is known

    struct nodes nodes;
    struct audio_node tapped; // a copy, as the node may go
    struct tap *tap;
    struct pw_proxy *filter; // another node that the tap was linked to, which must be one; or NULL
    uint32_t filter_id;
    struct spa_hook filter_listener;

    int channels, surround_channels; // wanted, and those of that sink
    struct pw_proxy *surround_sink;
};

static void give_up(struct graph *graph, const char *subject, const char *reason)
{
    if (graph->broken)
        return;
    graph->broken = true;
    struct error detail;
    error_set(&detail, "%s: %s", subject, reason);
    text_make_printable(detail.text);
    graph->events->broken(graph->data, detail.text);
}

static void tell(struct graph *graph, const char *words, const char *name, const char *names)
{
    struct error detail;
    error_set(&detail, "%s \"%s\"", words, name);
    text_make_printable(detail.text);
    if (!graph->broken)
        graph->events->state(graph->data, name[0] ? detail.text : words, names);
}

static void on_linked(void *data)
{
    static const char *const words[] = {[NODE_SINK] = "capturing the sink",
                                        [NODE_SOURCE] = "capturing the source",
                                        [NODE_PROGRAM] = "capturing the program"};
    struct graph *graph = data;
    tell(graph, words[graph->tapped.kind], graph->tapped.name, NULL);
}

static void on_chunk(void *data, const struct chunk *chunk)
{
    struct graph *graph = data;
    if (!graph->broken)
        graph->events->chunk(graph->data, chunk);
}

static void on_tap_broken(void *data, const char *reason)
{
    give_up(data, "the stream ended", reason);
}

static const struct tap_events tap_events = {on_linked, on_chunk, on_tap_broken};

static void open_tap(struct graph *graph, const struct audio_node *node)
{
    graph->tapped = *node;
    tell(graph, "waiting for the session manager to link", node->name, NULL);
    struct error error;
    graph->tap = tap_create(graph->core, node, &tap_events, graph, &error);
    if (!graph->tap)
        give_up(graph, "cannot make a stream", error.text);
}

static void close_tap(struct graph *graph)
{
    if (graph->filter)
        pw_proxy_destroy(graph->filter);
    graph->filter = NULL;
    tap_destroy(graph->tap);
    graph->tap = NULL;
}

static void report_missing(struct graph *graph)
{
    if (strcmp(graph->name, "auto") == 0) {
        tell(graph, "waiting for the default sink", graph->nodes.default_sink, NULL);
        return;
    }
    char names[1024] = "";
    nodes_list(&graph->nodes, names, sizeof(names));
    if (strcmp(graph->name, DEFAULT_MICROPHONE) == 0)
        tell(graph, "waiting for the default microphone", "", names);
    else
        tell(graph, "waiting for a PipeWire audio node named", graph->name, names);
}

// Its priority makes it the default, and the session manager moves the programs over. It belongs to
// this connection, so they go back however the daemon ends.
static struct pw_proxy *add_surround_sink(struct graph *graph, int channels)
{
    bool is_7_1 = channels > 6;
    struct spa_dict_item properties[] = {
        {PW_KEY_FACTORY_NAME, "support.null-audio-sink"},
        {PW_KEY_MEDIA_CLASS, "Audio/Sink"},
        {PW_KEY_NODE_NAME, is_7_1 ? HEADLESS_SINK "-7.1" : HEADLESS_SINK "-5.1"},
        {PW_KEY_NODE_DESCRIPTION, is_7_1 ? "Streamed sound, 7.1" : "Streamed sound, 5.1"},
        {PW_KEY_PRIORITY_SESSION, "1001"},
        {"audio.position", is_7_1 ? "FL,FR,FC,LFE,RL,RR,SL,SR" : "FL,FR,FC,LFE,RL,RR"},
    };
    return pw_core_create_object(graph->core, "adapter", PW_TYPE_INTERFACE_Node, PW_VERSION_NODE,
                                 &SPA_DICT_INIT_ARRAY(properties), 0);
}

static void remove_surround_sink(struct graph *graph)
{
    if (graph->surround_sink)
        pw_proxy_destroy(graph->surround_sink);
    graph->surround_sink = NULL;
}

static void follow_channels(struct graph *graph)
{
    bool is_wanted = graph->channels > 2 && strcmp(graph->name, "auto") == 0 &&
                     nodes_find(&graph->nodes, HEADLESS_SINK);
    int channels = is_wanted ? graph->channels : 0;
    if (channels == graph->surround_channels)
        return;
    remove_surround_sink(graph);
    graph->surround_channels = channels;
    if (channels)
        graph->surround_sink = add_surround_sink(graph, channels);
}

static void choose(struct graph *graph)
{
    follow_channels(graph);
    const struct audio_node *node = nodes_find(&graph->nodes, graph->name);
    if (node && graph->tap && node->serial == graph->tapped.serial)
        return;
    close_tap(graph);
    if (node)
        open_tap(graph, node);
    else
        report_missing(graph);
}

// Changes come in bursts, so the choice waits for a round trip: after half a burst it could be the
// wrong node.
static void choose_soon(struct graph *graph)
{
    graph->awaited = pw_core_sync(graph->core, PW_ID_CORE, 0);
}

void graph_set_channels(struct graph *graph, int channels)
{
    if (channels != graph->channels)
        choose_soon(graph);
    graph->channels = channels;
}

int graph_node_channels(const struct graph *graph)
{
    return graph->tap ? tap_channels(graph->tap) : 2;
}

// Without a key, all have been removed.
static int on_default(void *data, uint32_t subject, const char *key, UNUSED const char *type,
                      const char *value)
{
    struct graph *graph = data;
    if (subject != PW_ID_CORE)
        return 0;
    json_auto_t *node = value ? json_loads(value, 0, NULL) : NULL;
    const char *name = json_string_value(json_object_get(node, "name"));
    if (!key || strcmp(key, "default.audio.sink") == 0)
        TEXT_COPY(graph->nodes.default_sink, name ? name : "");
    if (!key || strcmp(key, "default.audio.source") == 0)
        TEXT_COPY(graph->nodes.default_source, name ? name : "");
    choose_soon(graph);
    return 0;
}

static const struct pw_metadata_events defaults_events = {PW_VERSION_METADATA_EVENTS,
                                                          .property = on_default};

static void watch_defaults(struct graph *graph, uint32_t id)
{
    graph->defaults_id = id;
    graph->defaults =
        pw_registry_bind(graph->registry, id, PW_TYPE_INTERFACE_Metadata, PW_VERSION_METADATA, 0);
    if (graph->defaults)
        pw_metadata_add_listener(graph->defaults, &graph->defaults_listener, &defaults_events,
                                 graph);
}

static void forget_defaults(struct graph *graph)
{
    if (graph->defaults)
        pw_proxy_destroy((struct pw_proxy *)graph->defaults);
    graph->defaults = NULL;
    graph->nodes.default_sink[0] = graph->nodes.default_source[0] = '\0';
}

static void refuse_link(struct graph *graph)
{
    give_up(graph, "the stream was dropped", "it had been linked to another node");
}

static void on_filter(void *data, const struct pw_node_info *info)
{
    if (info->change_mask & PW_NODE_CHANGE_MASK_PROPS &&
        !property_text(info->props, PW_KEY_NODE_LINK_GROUP)[0])
        refuse_link(data);
}

static const struct pw_node_events filter_events = {PW_VERSION_NODE_EVENTS, .info = on_filter};

// Whatever the session manager or the user does, no other device is ever recorded. But WirePlumber
// 0.5 links all streams to a device's filter, such as an equaliser, in its place. Whether a node is
// a filter is not in the registry: it has to be asked.
static void check_link(struct graph *graph, const struct spa_dict *properties)
{
    uint32_t from = property_number(properties, PW_KEY_LINK_OUTPUT_NODE);
    if (!graph->tap || from == graph->tapped.id ||
        property_number(properties, PW_KEY_LINK_INPUT_NODE) != tap_node_id(graph->tap) ||
        (graph->filter && from == graph->filter_id))
        return;
    const struct audio_node *node = nodes_get(&graph->nodes, from);
    if (graph->filter || !node || node->kind != graph->tapped.kind || node->kind == NODE_PROGRAM ||
        !(graph->filter = pw_registry_bind(graph->registry, from, PW_TYPE_INTERFACE_Node,
                                           PW_VERSION_NODE, 0))) {
        refuse_link(graph);
        return;
    }
    graph->filter_id = from;
    pw_proxy_add_object_listener(graph->filter, &graph->filter_listener, &filter_events, graph);
}

static void on_global(void *data, uint32_t id, UNUSED uint32_t permissions, const char *type,
                      UNUSED uint32_t version, const struct spa_dict *properties)
{
    struct graph *graph = data;
    if (strcmp(type, PW_TYPE_INTERFACE_Link) == 0) {
        check_link(graph, properties);
    } else if (strcmp(type, PW_TYPE_INTERFACE_Node) == 0) {
        nodes_add(&graph->nodes, id, properties);
        choose_soon(graph);
    } else if (strcmp(type, PW_TYPE_INTERFACE_Metadata) == 0 && !graph->defaults &&
               strcmp(property_text(properties, PW_KEY_METADATA_NAME), "default") == 0) {
        watch_defaults(graph, id);
        choose_soon(graph);
    }
}

static void on_global_remove(void *data, uint32_t id)
{
    struct graph *graph = data;
    if (graph->defaults && id == graph->defaults_id)
        forget_defaults(graph);
    // At once, before the session manager makes a failure of it.
    if (id == graph->tapped.id || (graph->filter && id == graph->filter_id))
        close_tap(graph);
    nodes_remove(&graph->nodes, id);
    choose_soon(graph);
}

static const struct pw_registry_events registry_events = {
    PW_VERSION_REGISTRY_EVENTS, .global = on_global, .global_remove = on_global_remove};

static void on_core_done(void *data, uint32_t id, int sequence)
{
    struct graph *graph = data;
    if (!graph->broken && id == PW_ID_CORE && sequence == graph->awaited)
        choose(graph);
}

static void on_core_error(void *data, uint32_t id, UNUSED int sequence, int result,
                          const char *message)
{
    if (id == PW_ID_CORE && result == -EPIPE)
        give_up(data, "lost the connection to PipeWire", message);
}

static const struct pw_core_events core_events = {PW_VERSION_CORE_EVENTS, .done = on_core_done,
                                                  .error = on_core_error};

struct graph *graph_create(struct pw_context *context, const char *socket, const char *name,
                           const struct graph_events *events, void *data, struct error *error)
{
    struct graph *graph = NEW(struct graph);
    *graph = (struct graph){.events = events, .data = data};
    TEXT_COPY(graph->name, name);
    nodes_init(&graph->nodes);
    graph->core = pw_context_connect(
        context, socket[0] ? pw_properties_new(PW_KEY_REMOTE_NAME, socket, NULL) : NULL, 0);
    graph->registry =
        graph->core ? pw_core_get_registry(graph->core, PW_VERSION_REGISTRY, 0) : NULL;
    if (!graph->registry) {
        error_set(error, "waiting for PipeWire: %s", strerror(errno));
        graph_destroy(graph);
        return NULL;
    }
    pw_core_add_listener(graph->core, &graph->core_listener, &core_events, graph);
    pw_registry_add_listener(graph->registry, &graph->registry_listener, &registry_events, graph);
    choose_soon(graph);
    return graph;
}

void graph_destroy(struct graph *graph)
{
    if (!graph)
        return;
    graph->broken = true;
    close_tap(graph);
    remove_surround_sink(graph);
    forget_defaults(graph);
    if (graph->registry)
        pw_proxy_destroy((struct pw_proxy *)graph->registry);
    if (graph->core)
        pw_core_disconnect(graph->core);
    nodes_finish(&graph->nodes);
    free(graph);
}
