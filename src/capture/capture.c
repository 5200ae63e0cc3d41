// Connects to PipeWire, finds the node, and asks what it offers before a stream is made. Whatever
// goes wrong, all of it is torn down and begun again.
#include "capture/capture.h"

#include <errno.h>
#include <spa/node/command.h>

#include "base/clock.h"
#include "base/properties.h"
#include "capture/format.h"
#include "capture/relinker.h"
#include "capture/stream.h"

#define RETRY_DELAY (250 * MILLISECOND)

struct capture {
    struct pw_loop *loop;
    struct capture_options options;
    const struct capture_events *events;
    void *data;
    struct pw_context *context;
    struct spa_source *restart_timer;
    struct relinker *relinker;
    bool stopped; // the connection is of no more use, and its events are ignored

    struct pw_core *core;
    struct pw_registry *registry;
    struct spa_hook core_listener, registry_listener, node_listener;
    int awaited; // the round trip that ends the current step

    struct pw_node *node;
    uint32_t node_id;
    uint64_t serial;
    bool known; // we, or an earlier engine, have captured this node before
    struct cursor_tracker *cursor;
    struct dmabuf_kinds offered;
    struct stream *stream;
};

static void restart_after(struct capture *capture, int64_t delay)
{
    capture->stopped = true;
    relinker_set_linked(capture->relinker, false);
    if (capture->stream)
        stream_mute(capture->stream);
    struct timespec when = clock_timespec(delay);
    pw_loop_update_timer(capture->loop, capture->restart_timer, &when, NULL, false);
}

// `subject` has gone, or was never there.
static void miss(struct capture *capture, const char *subject, const char *reason)
{
    if (capture->stopped)
        return;
    struct error detail;
    error_set(&detail, "%s: %s", subject, reason);
    if (capture->options.target.name[0]) {
        restart_after(capture, RETRY_DELAY);
        capture->events->waiting(capture->data, detail.text);
    } else {
        restart_after(capture, 0); // a delay of 0 never ends
        capture->events->lost(capture->data, detail.text);
    }
}

static void on_stream_started(void *data)
{
    relinker_expect_picture(((struct capture *)data)->relinker);
}

static void on_stream_pictured(void *data)
{
    relinker_note_picture(((struct capture *)data)->relinker);
}

static void on_stream_broken(void *data, const char *reason)
{
    miss(data, "the stream ended", reason);
}

static void on_stream_stalled(void *data)
{
    capture_renegotiate(data);
}

static void open_stream(struct capture *capture)
{
    struct dmabuf_kinds accepted = {0};
    capture->events->negotiate(capture->data, capture->serial, &capture->offered, &accepted);
    struct stream_setup setup = {
        .loop = capture->loop,
        .core = capture->core,
        .options = &capture->options,
        .serial = capture->serial,
        .cursor = capture->cursor,
        .dmabufs = &accepted,
        .events = capture->events,
        .data = capture->data,
        .started = on_stream_started,
        .pictured = on_stream_pictured,
        .broken = on_stream_broken,
        .stalled = on_stream_stalled,
        .owner = capture,
    };
    struct error error;
    relinker_set_linked(capture->relinker, true);
    capture->stream = stream_create(&setup, &error);
    if (capture->stream)
        capture->events->waiting(capture->data, "waiting for the first picture");
    else
        miss(capture, "cannot make a stream", error.text);
}

static void on_node_param(void *data, UNUSED int sequence, uint32_t id, UNUSED uint32_t index,
                          UNUSED uint32_t next, const struct spa_pod *param)
{
    struct capture *capture = data;
    if (id == SPA_PARAM_EnumFormat && param)
        format_collect_dmabufs(param, &capture->offered);
}

// A consumer that was killed leaves its buffers marked busy, and an idle node keeps its pool for
// the next one. Suspending it, as the session manager would after a while, makes a new pool.
static void on_node_info(void *data, const struct pw_node_info *info)
{
    struct capture *capture = data;
    if (capture->known && !capture->stream && info->state == PW_NODE_STATE_IDLE)
        pw_node_send_command(capture->node, &SPA_NODE_COMMAND_INIT(SPA_NODE_COMMAND_Suspend));
}

static const struct pw_node_events node_events = {PW_VERSION_NODE_EVENTS, .info = on_node_info,
                                                  .param = on_node_param};

static bool is_target(const struct capture_target *target, uint32_t id,
                      const struct spa_dict *properties)
{
    const char *class = property_text(properties, PW_KEY_MEDIA_CLASS);
    if (!strstr(class, "Video") || strstr(class, "Input") || strstr(class, "Sink"))
        return false;
    if (target->name[0])
        return strcmp(property_text(properties, PW_KEY_NODE_NAME), target->name) == 0;
    return id == target->id &&
           (!target->serial || target->serial == property_number(properties, PW_KEY_OBJECT_SERIAL));
}

static void take_node(struct capture *capture, uint32_t id, const struct spa_dict *properties)
{
    capture->node =
        pw_registry_bind(capture->registry, id, PW_TYPE_INTERFACE_Node, PW_VERSION_NODE, 0);
    if (!capture->node) {
        miss(capture, "cannot look at the node", strerror(errno));
        return;
    }
    capture->node_id = id;
    capture->serial = property_number(properties, PW_KEY_OBJECT_SERIAL);
    capture->known = capture->serial == capture->options.target.serial;
    capture->options.target.serial = capture->serial;
    bool from_kwin = strncmp(property_text(properties, PW_KEY_NODE_NAME), "kwin", 4) == 0;
    cursor_tracker_follow(capture->cursor, capture->serial, from_kwin);
    capture->offered = (struct dmabuf_kinds){0};
    pw_node_add_listener(capture->node, &capture->node_listener, &node_events, capture);
    pw_node_enum_params(capture->node, 0, SPA_PARAM_EnumFormat, 0, UINT32_MAX, NULL);
    capture->awaited = pw_core_sync(capture->core, PW_ID_CORE, 0);
}

static void on_global(void *data, uint32_t id, UNUSED uint32_t permissions, const char *type,
                      UNUSED uint32_t version, const struct spa_dict *properties)
{
    struct capture *capture = data;
    if (capture->stopped)
        return;
    if (!capture->node && strcmp(type, PW_TYPE_INTERFACE_Node) == 0 &&
        is_target(&capture->options.target, id, properties))
        take_node(capture, id, properties);

    // Whatever the session manager or the user does, no other node is ever recorded.
    if (capture->stream && strcmp(type, PW_TYPE_INTERFACE_Link) == 0 &&
        property_number(properties, PW_KEY_LINK_INPUT_NODE) == stream_node_id(capture->stream) &&
        property_number(properties, PW_KEY_LINK_OUTPUT_NODE) != capture->node_id)
        miss(capture, "the stream was dropped", "it had been linked to another node");
}

static void on_global_remove(void *data, uint32_t id)
{
    struct capture *capture = data;
    if (capture->node && id == capture->node_id)
        miss(capture, "the stream ended", "its node has gone");
}

static const struct pw_registry_events registry_events = {
    PW_VERSION_REGISTRY_EVENTS, .global = on_global, .global_remove = on_global_remove};

static void on_core_done(void *data, uint32_t id, int sequence)
{
    struct capture *capture = data;
    const char *name = capture->options.target.name;
    if (capture->stopped || id != PW_ID_CORE || sequence != capture->awaited)
        return;
    if (capture->node) {
        open_stream(capture);
    } else if (name[0]) {
        struct error detail;
        error_set(&detail, "waiting for a PipeWire video node named \"%s\"", name);
        capture->events->waiting(capture->data, detail.text);
    } else {
        miss(capture, "the desktop's node is not in PipeWire", "do both use the same PipeWire?");
    }
}

static void on_core_error(void *data, uint32_t id, UNUSED int sequence, int result,
                          const char *message)
{
    if (id == PW_ID_CORE && result == -EPIPE)
        miss(data, "lost the connection to PipeWire", message);
}

static const struct pw_core_events core_events = {PW_VERSION_CORE_EVENTS, .done = on_core_done,
                                                  .error = on_core_error};

static void disconnect(struct capture *capture)
{
    capture->stopped = true;
    stream_destroy(capture->stream);
    if (capture->node)
        pw_proxy_destroy((struct pw_proxy *)capture->node);
    if (capture->registry)
        pw_proxy_destroy((struct pw_proxy *)capture->registry);
    if (capture->core)
        pw_core_disconnect(capture->core);
    capture->stream = NULL;
    capture->node = NULL;
    capture->registry = NULL;
    capture->core = NULL;
}

static void use_core(struct capture *capture, struct pw_core *core)
{
    capture->stopped = false;
    capture->core = core;
    capture->registry = core ? pw_core_get_registry(core, PW_VERSION_REGISTRY, 0) : NULL;
    if (!capture->registry) {
        miss(capture, "waiting for PipeWire", strerror(errno));
        return;
    }
    pw_core_add_listener(capture->core, &capture->core_listener, &core_events, capture);
    pw_registry_add_listener(capture->registry, &capture->registry_listener, &registry_events,
                             capture);
    capture->awaited = pw_core_sync(capture->core, PW_ID_CORE, 0);
}

static void on_restart(void *data, UNUSED uint64_t expirations)
{
    struct capture *capture = data;
    const struct capture_target *target = &capture->options.target;
    disconnect(capture);
    if (target->restricted) {
        capture->events->connect(capture->data);
        return;
    }
    struct pw_properties *remote =
        target->socket[0] ? pw_properties_new(PW_KEY_REMOTE_NAME, target->socket, NULL) : NULL;
    use_core(capture, pw_context_connect(capture->context, remote, 0));
}

void capture_connect(struct capture *capture, int fd)
{
    if (capture->core || !capture->options.target.restricted)
        close(fd); // an earlier target had asked for it
    else
        use_core(capture, pw_context_connect_fd(capture->context, fd, NULL, 0));
}

struct capture *capture_create(struct pw_loop *loop, const struct capture_options *options,
                               int cursor_fd, const struct capture_events *events, void *data,
                               struct error *error)
{
    struct capture *capture = NEW(struct capture);
    *capture = (struct capture){loop, *options, events, .data = data};
    capture->cursor = cursor_tracker_create(cursor_fd);
    if (capture->cursor)
        capture->context = pw_context_new(loop, NULL, 0);
    if (capture->context)
        capture->restart_timer = pw_loop_add_timer(loop, on_restart, capture);
    if (capture->restart_timer)
        capture->relinker = relinker_create(loop, capture, &capture->options.target);
    if (!capture->relinker) {
        error_set(error, "cannot set up PipeWire's client: %s; is PipeWire installed?",
                  strerror(errno));
        capture_destroy(capture);
        return NULL;
    }
    capture_renegotiate(capture);
    return capture;
}

void capture_destroy(struct capture *capture)
{
    if (!capture)
        return;
    disconnect(capture);
    relinker_destroy(capture->relinker);
    if (capture->restart_timer)
        pw_loop_destroy_source(capture->loop, capture->restart_timer);
    if (capture->context)
        pw_context_destroy(capture->context);
    cursor_tracker_destroy(capture->cursor);
    free(capture);
}

// A new link, unlike new params on the old one, makes every desktop send a picture at once.
void capture_renegotiate(struct capture *capture)
{
    restart_after(capture, 1);
}

void capture_resize(struct capture *capture, int width, int height)
{
    capture->options.target.width = width;
    capture->options.target.height = height;
    relinker_resize(capture->relinker);
}
