// Connects to PipeWire, finds the node, and asks what it offers before a stream is made. For each
// new link all of that is torn down and begun again: a new link, unlike new params on the old one,
// makes every desktop send a picture at once.
#include "capture/source.h"

#include <errno.h>
#include <spa/node/command.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/properties.h"
#include "capture/pipewire/metadata.h"
#include "capture/pipewire/stream.h"

#define AT_ONCE 1 // to a timer, 0 means never
#define RETRY_DELAY (250 * MILLISECOND)
// The least time between two sizes, each of which makes every window lay itself out.
#define RESIZE_INTERVAL (100 * MILLISECOND)
// For a link's first picture. It doubles with each try, as the desktop may just be slow.
#define FIRST_PATIENCE (500 * MILLISECOND)

enum state {
    STATE_DOWN,      // the connection is of no more use, and its events are ignored
    STATE_SEARCHING, // for the node
    STATE_LINKING,   // there is a stream, which has brought no picture yet
    STATE_RUNNING,
};

struct source {
    const struct source_setup *setup;
    const struct capture_target *target;
    struct pw_context *context;
    struct spa_source *waker;
    enum state state;
    struct spa_source *timer; // ends the state
    int64_t patience;
    int64_t running_since; // of the last link that ran

    struct pw_core *core;
    struct pw_registry *registry;
    struct spa_hook core_listener, registry_listener, node_listener;
    int awaited; // the round trip that ends the current step

    struct pw_node *proxy;
    uint32_t node_id;
    struct node node; // its serial stays between connections
    bool known;       // we, or an earlier engine, have captured it before

    bool negotiated; // `accepted` holds, and the engine need not hear of the next link
    struct dmabuf_kinds accepted;
    struct link_plan plan;
    struct pipewire_stream *stream;
};

static void set_timer(struct source *source, int64_t delay)
{
    struct timespec when = clock_timespec(delay);
    pw_loop_update_timer(source->setup->loop, source->timer, &when, NULL, false);
}

static void restart_after(struct source *source, int64_t delay)
{
    source->state = STATE_DOWN;
    source->negotiated = false;
    if (source->stream)
        pipewire_stream_mute(source->stream);
    set_timer(source, delay);
}

static void renegotiate(void *source)
{
    restart_after(source, AT_ONCE);
}

// `subject` has gone, or was never there.
static void miss(struct source *source, const char *subject, const char *reason)
{
    if (source->state == STATE_DOWN)
        return;
    struct error detail;
    error_set(&detail, "%s: %s", subject, reason);
    if (source->target->name[0]) {
        restart_after(source, RETRY_DELAY);
        source->setup->events->waiting(source->setup->data, detail.text);
    } else {
        restart_after(source, 0);
        source->setup->events->lost(source->setup->data, detail.text);
    }
}

static struct link_plan plan_link(const struct source *source)
{
    return node_plan_link(&source->node, &source->setup->options, &source->setup->history->mode);
}

// A link is replaced only once it has brought a picture.
static void reconfigure(void *data)
{
    struct source *source = data;
    if (source->state != STATE_RUNNING)
        return;
    struct link_plan wanted = plan_link(source);
    int64_t earliest =
        source->plan.kind == LINK_DETOUR ? 0 : source->running_since + RESIZE_INTERVAL;
    set_timer(source, link_plan_satisfies(&source->plan, &wanted)
                          ? 0
                          : later(earliest - clock_now(), AT_ONCE));
}

// A link can come up dead: now and then the one picture that a still desktop paints for it never
// arrives. A node with a name is no desktop, and need not paint again for a new link.
static void expect_picture(struct source *source)
{
    if (source->state == STATE_LINKING && !source->target->name[0])
        set_timer(source, source->patience);
}

static void on_stream_event(void *data, enum pipewire_stream_event event, const char *reason)
{
    struct source *source = data;
    switch (event) {
    case PIPEWIRE_STREAM_AGREED:
        source->setup->history->mode = source->plan.mode;
        break;
    case PIPEWIRE_STREAM_STARTED:
        expect_picture(source);
        break;
    case PIPEWIRE_STREAM_PICTURED:
        if (source->state != STATE_LINKING)
            break;
        source->state = STATE_RUNNING;
        source->running_since = clock_now();
        source->patience = FIRST_PATIENCE;
        source->setup->events->linked(source->setup->data);
        reconfigure(source);
        break;
    case PIPEWIRE_STREAM_MISSED:
        log_debug("a picture was lost, and a new link is to bring it");
        if (source->state == STATE_RUNNING)
            set_timer(source, AT_ONCE);
        break;
    case PIPEWIRE_STREAM_BROKEN:
        miss(source, "the stream ended", reason);
        break;
    case PIPEWIRE_STREAM_STALLED:
        renegotiate(source);
        break;
    }
}

static void begin_history(struct source_history *history, const struct node *node)
{
    struct cursor *cursor = &history->cursor.cursor;
    *cursor = (struct cursor){.pixels = cursor->pixels, .shape = cursor->shape};
    // For a virtual monitor, Mutter 43 to 48 sends no bitmap until the cursor next changes.
    if (node->compositor == COMPOSITOR_MUTTER)
        metadata_assume_arrow(&history->cursor);
    history->mode = (struct monitor_mode){0};
    history->serial = node->serial;
}

static void open_stream(struct source *source)
{
    const struct source_setup *setup = source->setup;
    if (setup->history->serial != source->node.serial)
        begin_history(setup->history, &source->node);
    source->state = STATE_LINKING;
    if (!source->negotiated) {
        source->negotiated = true;
        source->accepted = (struct dmabuf_kinds){0};
        setup->events->negotiate(setup->data, source->node.serial, &source->node.dmabufs,
                                 &source->accepted);
        setup->events->waiting(setup->data, "waiting for the first picture");
    }
    source->plan = plan_link(source);
    // Until the format is agreed, nobody knows whether the monitor has followed.
    if (source->plan.kind != LINK_IN_MODE)
        setup->history->mode =
            (struct monitor_mode){source->plan.mode.width, source->plan.mode.height};
    struct pipewire_stream_setup stream = {.source = setup,
                                           .core = source->core,
                                           .node = &source->node,
                                           .plan = source->plan,
                                           .dmabufs = &source->accepted,
                                           .notify = on_stream_event,
                                           .owner = source};
    struct error error;
    source->stream = pipewire_stream_create(&stream, &error);
    if (!source->stream)
        miss(source, "cannot make a stream", error.text);
    else if (source->running_since)
        expect_picture(source); // the first may have to wait for a session manager
}

static void on_node_param(void *data, UNUSED int sequence, uint32_t id, UNUSED uint32_t index,
                          UNUSED uint32_t next, const struct spa_pod *param)
{
    struct source *source = data;
    if (id == SPA_PARAM_EnumFormat && param)
        node_read_format(&source->node, param);
}

// A consumer that was killed leaves its buffers marked busy, and an idle node keeps its pool for
// the next one. Suspending it, as the session manager would after a while, makes a new pool.
static void on_node_info(void *data, const struct pw_node_info *info)
{
    struct source *source = data;
    if (info->change_mask & PW_NODE_CHANGE_MASK_PROPS)
        node_read_properties(&source->node, info->props);
    if (source->known && !source->stream && info->state == PW_NODE_STATE_IDLE)
        pw_node_send_command(source->proxy, &SPA_NODE_COMMAND_INIT(SPA_NODE_COMMAND_Suspend));
}

static const struct pw_node_events node_events = {PW_VERSION_NODE_EVENTS, .info = on_node_info,
                                                  .param = on_node_param};

static bool is_target(const struct source *source, uint32_t id, const struct spa_dict *properties)
{
    const struct capture_target *target = source->target;
    const char *class = property_text(properties, PW_KEY_MEDIA_CLASS);
    if (!strstr(class, "Video") || strstr(class, "Input") || strstr(class, "Sink"))
        return false;
    if (target->name[0])
        return strcmp(property_text(properties, PW_KEY_NODE_NAME), target->name) == 0;
    uint64_t serial = source->node.serial;
    return id == target->id &&
           (!serial || serial == property_number(properties, PW_KEY_OBJECT_SERIAL));
}

static void take_node(struct source *source, uint32_t id, const struct spa_dict *properties)
{
    source->proxy =
        pw_registry_bind(source->registry, id, PW_TYPE_INTERFACE_Node, PW_VERSION_NODE, 0);
    if (!source->proxy) {
        miss(source, "cannot look at the node", strerror(errno));
        return;
    }
    source->node_id = id;
    uint64_t serial = property_number(properties, PW_KEY_OBJECT_SERIAL);
    source->known = serial == source->node.serial;
    source->negotiated &= source->known;
    source->node = (struct node){.serial = serial};
    pw_node_add_listener(source->proxy, &source->node_listener, &node_events, source);
    pw_node_enum_params(source->proxy, 0, SPA_PARAM_EnumFormat, 0, UINT32_MAX, NULL);
    source->awaited = pw_core_sync(source->core, PW_ID_CORE, 0);
}

static void on_global(void *data, uint32_t id, UNUSED uint32_t permissions, const char *type,
                      UNUSED uint32_t version, const struct spa_dict *properties)
{
    struct source *source = data;
    if (source->state == STATE_DOWN)
        return;
    if (!source->proxy && strcmp(type, PW_TYPE_INTERFACE_Node) == 0 &&
        is_target(source, id, properties))
        take_node(source, id, properties);

    // Whatever the session manager or the user does, no other node is ever recorded.
    if (source->stream && strcmp(type, PW_TYPE_INTERFACE_Link) == 0 &&
        property_number(properties, PW_KEY_LINK_INPUT_NODE) ==
            pipewire_stream_node_id(source->stream) &&
        property_number(properties, PW_KEY_LINK_OUTPUT_NODE) != source->node_id)
        miss(source, "the stream was dropped", "it had been linked to another node");
}

static void on_global_remove(void *data, uint32_t id)
{
    struct source *source = data;
    if (source->proxy && id == source->node_id)
        miss(source, "the stream ended", "its node has gone");
}

static const struct pw_registry_events registry_events = {
    PW_VERSION_REGISTRY_EVENTS, .global = on_global, .global_remove = on_global_remove};

static void on_core_done(void *data, uint32_t id, int sequence)
{
    struct source *source = data;
    const char *name = source->target->name;
    if (source->state != STATE_SEARCHING || id != PW_ID_CORE || sequence != source->awaited)
        return;
    if (source->proxy) {
        open_stream(source);
    } else if (name[0]) {
        struct error detail;
        error_set(&detail, "waiting for a PipeWire video node named \"%s\"", name);
        source->setup->events->waiting(source->setup->data, detail.text);
    } else {
        miss(source, "the desktop's node is not in PipeWire", "do both use the same PipeWire?");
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

static void disconnect(struct source *source)
{
    source->state = STATE_DOWN;
    pipewire_stream_destroy(source->stream);
    if (source->proxy)
        pw_proxy_destroy((struct pw_proxy *)source->proxy);
    if (source->registry)
        pw_proxy_destroy((struct pw_proxy *)source->registry);
    if (source->core)
        pw_core_disconnect(source->core);
    source->stream = NULL;
    source->proxy = NULL;
    source->registry = NULL;
    source->core = NULL;
}

static void use_core(struct source *source, struct pw_core *core)
{
    source->state = STATE_SEARCHING;
    source->core = core;
    source->registry = core ? pw_core_get_registry(core, PW_VERSION_REGISTRY, 0) : NULL;
    if (!source->registry) {
        miss(source, "waiting for PipeWire", strerror(errno));
        return;
    }
    pw_core_add_listener(source->core, &source->core_listener, &core_events, source);
    pw_registry_add_listener(source->registry, &source->registry_listener, &registry_events,
                             source);
    source->awaited = pw_core_sync(source->core, PW_ID_CORE, 0);
}

// In every state, the way on is a new link.
static void on_timer(void *data, UNUSED uint64_t expirations)
{
    struct source *source = data;
    const struct capture_target *target = source->target;
    if (source->state == STATE_LINKING) {
        log_debug("the link has brought no picture");
        source->patience *= 2;
    }
    disconnect(source);
    if (target->restricted) {
        source->setup->events->connect(source->setup->data);
        return;
    }
    struct pw_properties *remote =
        target->socket[0] ? pw_properties_new(PW_KEY_REMOTE_NAME, target->socket, NULL) : NULL;
    use_core(source, pw_context_connect(source->context, remote, 0));
}

static void take_connection(void *data, int fd)
{
    struct source *source = data;
    if (source->core || !source->target->restricted)
        close(fd); // an earlier target had asked for it
    else
        use_core(source, pw_context_connect_fd(source->context, fd, NULL, 0));
}

static void on_data_thread_woken(UNUSED void *data, int watch, UNUSED uint32_t mask)
{
    epoll_wait(watch, &(struct epoll_event){0}, 1, 0);
}

// A buffer comes by way of PipeWire's data thread, which has to stay: it saves those that come
// while this thread is busy. But both can wake up at once, rather than one after the other.
static struct spa_source *wake_with_data_thread(struct source *source)
{
    struct pw_loop *data_loop = pw_data_loop_get_loop(pw_context_get_data_loop(source->context));
    struct epoll_event once_each_time = {.events = EPOLLIN | EPOLLET};
    struct spa_source *waker = NULL;
    int watch = epoll_create1(EPOLL_CLOEXEC);
    if (watch >= 0 &&
        epoll_ctl(watch, EPOLL_CTL_ADD, pw_loop_get_fd(data_loop), &once_each_time) == 0)
        waker =
            pw_loop_add_io(source->setup->loop, watch, SPA_IO_IN, true, on_data_thread_woken, NULL);
    if (!waker)
        close_fd(&watch);
    return waker;
}

static void destroy(void *data)
{
    struct source *source = data;
    disconnect(source);
    if (source->timer)
        pw_loop_destroy_source(source->setup->loop, source->timer);
    if (source->waker)
        pw_loop_destroy_source(source->setup->loop, source->waker);
    if (source->context)
        pw_context_destroy(source->context);
    free(source);
}

static void *create(const struct source_setup *setup, struct error *error)
{
    struct source *source = NEW(struct source);
    source->setup = setup;
    source->target = &setup->options.target;
    source->node.serial = source->target->serial;
    source->patience = FIRST_PATIENCE;
    source->context = pw_context_new(setup->loop, NULL, 0);
    if (source->context)
        source->waker = wake_with_data_thread(source);
    if (source->waker)
        source->timer = pw_loop_add_timer(setup->loop, on_timer, source);
    if (!source->timer) {
        error_set(error, "cannot set up PipeWire's client: %s; is PipeWire installed?",
                  strerror(errno));
        destroy(source);
        return NULL;
    }
    renegotiate(source);
    return source;
}

const struct source_type pipewire_source = {.create = create,
                                            .destroy = destroy,
                                            .renegotiate = renegotiate,
                                            .reconfigure = reconfigure,
                                            .connect = take_connection};
