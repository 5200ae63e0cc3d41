// The loop's side of a session with an X server. The agent's thread does all the talking, in the
// order in which it is asked to, so a key never overtakes the clipboard.
#include "daemon/desktop/session.h"

#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "daemon/desktop/clipboard/backend.h"
#include "daemon/desktop/x11/agent.h"

#define ANSWER_PATIENCE (3 * SECOND)

enum phase {
    PHASE_CONNECTING,
    PHASE_READY,
    PHASE_ENDED,
};

struct x11_session {
    struct session_setup setup;
    enum phase phase;
    struct x11_worker *worker;
    sd_event_source *messages;
    struct timer patience;

    struct agent_screen screen;
    struct x11_layout layout;
    monitor_name first, pointed_at;
    bool is_resizable; // the first, as the daemon was told

    // The controls let go of these two before the session is destroyed.
    struct injector injector;
    struct clipboard_backend clipboard;
    uint32_t offers, reads; // the serial of the last of each
};

#define SESSION_OF(pointer, member) \
    ((struct x11_session *)((char *)(pointer)-offsetof(struct x11_session, member)))

static void send_to_agent(struct x11_session *session, enum agent_message type, const void *body,
                          size_t size)
{
    x11_worker_send(session->worker, x11_message_create(type, body, size));
}

static const struct agent_monitor *find_monitor(const struct x11_session *session, const char *name)
{
    for (int i = 0; i < session->screen.monitor_count; i++) {
        if (strcmp(session->screen.monitors[i].info.name, name) == 0)
            return &session->screen.monitors[i];
    }
    return NULL;
}

static bool inject(struct injector *injector, const struct input_event *sent)
{
    struct x11_session *session = SESSION_OF(injector, injector);
    struct input_event event = *sent;
    if (!input_is_release(&event) && x11_worker_is_full(session->worker))
        return false;
    const struct agent_monitor *monitor = find_monitor(session, session->pointed_at);
    if (event.kind == INPUT_POINTER_TO && monitor) {
        event.x += monitor->x;
        event.y += monitor->y;
    }
    send_to_agent(session, AGENT_INPUT, &event, sizeof event);
    return true;
}

static bool key_types(struct injector *injector, uint32_t key, bool shift, uint32_t character)
{
    const struct x11_layout *layout = &SESSION_OF(injector, injector)->layout;
    return key < ARRAY_SIZE(layout->characters) && layout->characters[key][shift] == character;
}

static void keep_injector(UNUSED struct injector *injector)
{
}

static const struct injector_type injector_type = {
    .kinds = USUAL_KINDS | 1 << INPUT_TEXT,
    .send = inject,
    .key_types = key_types,
    .destroy = keep_injector,
};

static void offer(struct clipboard_backend *backend, const char *const *types)
{
    struct x11_session *session = SESSION_OF(backend, clipboard);
    const struct clip *clip = clipboard_offered(backend);
    if (x11_worker_is_full(session->worker)) {
        log_warning("a viewer's clipboard is left out: the X server does not answer");
        return;
    }
    size_t size = 1 + clip->size;
    for (const char *const *type = types; *type; type++)
        size += strlen(*type) + 1;
    struct x11_message *message = x11_message_create(AGENT_OFFER, NULL, size);
    char *end = message->body;
    for (const char *const *type = types; *type; type++)
        end = stpcpy(end, *type) + 1;
    memcpy(end + 1, clip->bytes, clip->size);
    message->serial = ++session->offers;
    x11_worker_send(session->worker, message);
}

static void read_selection(struct clipboard_backend *backend, const char *type)
{
    struct x11_session *session = SESSION_OF(backend, clipboard);
    struct x11_message *message = x11_message_create(AGENT_READ, type, strlen(type));
    message->serial = ++session->reads;
    x11_worker_send(session->worker, message);
}

static void cancel_read(struct clipboard_backend *backend)
{
    SESSION_OF(backend, clipboard)->reads++;
}

static void keep_clipboard(UNUSED struct clipboard_backend *backend)
{
}

static const struct clipboard_type clipboard_type = {
    .offer = offer, .read = read_selection, .cancel_read = cancel_read, .destroy = keep_clipboard};

static void take_types(struct x11_session *session, const struct x11_message *message)
{
    // Each has a letter and a NUL at least.
    const char **types = allocate((message->size / 2 + 1) * sizeof *types);
    size_t count = 0;
    for (const char *type = message->body; *type; type += strlen(type) + 1)
        types[count++] = type;
    clipboard_changed(&session->clipboard, message->type == AGENT_TYPES ? types : NULL, false);
    free(types);
}

static void end(struct x11_session *session, enum session_end how, const char *reason)
{
    session->phase = PHASE_ENDED;
    timer_stop(&session->patience);
    session->setup.events->ended(session->setup.data, how, reason);
}

static void point_at(void *data, const char *name)
{
    struct x11_session *session = data;
    const struct agent_monitor *monitor = find_monitor(session, name);
    if (name != session->pointed_at)
        TEXT_COPY(session->pointed_at, name);
    controls_set_area(session->setup.controls, monitor ? monitor->info.size : (struct size){0});
}

static void open_monitor(void *data, const char *name)
{
    struct x11_session *session = data;
    const struct agent_monitor *monitor = find_monitor(session, name);
    if (!monitor)
        return;
    struct capture_target target = {.kind = SOURCE_KIND_X11, .resizable = monitor->info.is_virtual};
    TEXT_COPY(target.monitor, name);
    TEXT_COPY(target.display, session->setup.address.x11);
    TEXT_COPY(target.authority, session->setup.address.x11_authority);
    session->setup.events->ready(session->setup.data, &target);
}

static void set_mode(void *session, UNUSED const char *monitor, const struct mode_request *mode)
{
    if (!x11_worker_is_full(((struct x11_session *)session)->worker))
        send_to_agent(session, AGENT_SET_MODE, mode, sizeof *mode);
}

static void begin(struct x11_session *session, const struct monitor_info *monitor)
{
    struct controls *controls = session->setup.controls;
    const struct display_address *address = &session->setup.address;
    struct desktop_abilities served = session->setup.wanted;
    served.input &= session->screen.has_input;
    session->phase = PHASE_READY;
    session->is_resizable = monitor->is_virtual;
    TEXT_COPY(session->first, monitor->name);
    send_to_agent(session, AGENT_SERVE, &served, sizeof served);
    if (monitor->is_virtual || (address->has_login && address->x11_is_own))
        controls_set_headless(controls);
    if (served.input)
        controls_take_injector(controls, &session->injector);
    if (served.clipboard)
        controls_take_clipboard(controls, &session->clipboard);
    if (monitor->is_virtual)
        controls_grant_resize(controls);
    point_at(session, session->first);
    open_monitor(session, session->first);
}

static void describe(const struct agent_screen *screen, struct desktop_facts *facts)
{
    *facts = (struct desktop_facts){
        .picture = "X11's shared memory, with damage",
        .input = screen->has_input ? "XTEST" : "none: turn on the X server's extension XTEST",
        .clipboard = "X11's CLIPBOARD selection",
        .resizing =
            screen->monitors[0].info.is_virtual
                ? "RandR"
                : "none: only the one monitor of Xvfb, Xvnc or Xorg's dummy driver is resized",
        .monitor_count = min_int(screen->monitor_count, MONITORS_MAX),
    };
    for (int i = 0; i < facts->monitor_count; i++)
        facts->monitors[i] = screen->monitors[i].info;
}

static void take_screen(struct x11_session *session, const struct agent_screen *screen)
{
    const struct session_setup *setup = &session->setup;
    struct desktop_facts facts;
    struct error error;
    timer_stop(&session->patience);
    session->screen = *screen;
    describe(screen, &facts);
    setup->events->found(setup->data, &facts);
    if (setup->only_looks)
        return;
    bool is_new = session->phase == PHASE_CONNECTING;
    const struct monitor_info *monitor =
        desktop_facts_find(&facts, is_new ? setup->config->monitor : session->first, &error);
    if (!monitor)
        end(session, SESSION_FAILED, error.text);
    else if (is_new)
        begin(session, monitor);
    else if (monitor->is_virtual != session->is_resizable)
        end(session, SESSION_FAILED, "the X server's monitors have changed");
    else
        point_at(session, session->pointed_at);
}

static void take_message(struct x11_session *session, const struct x11_message *message)
{
    switch (message->type) {
    case AGENT_SCREEN:
        take_screen(session, (const struct agent_screen *)message->body);
        break;
    case AGENT_LAYOUT:
        memcpy(&session->layout, message->body, sizeof session->layout);
        break;
    case AGENT_TYPES:
    case AGENT_NO_OWNER:
        if (message->serial == session->offers) // or ours is about to replace it
            take_types(session, message);
        break;
    case AGENT_READ_DONE:
        if (message->serial == session->reads)
            clipboard_received(&session->clipboard, NULL, message->body, message->size);
        break;
    case AGENT_READ_FAILED:
        if (message->serial == session->reads)
            clipboard_received(&session->clipboard, message->body, NULL, 0);
        break;
    default:
        end(session, session->phase == PHASE_READY ? SESSION_FAILED : SESSION_ABSENT,
            ((const struct error *)message->body)->text);
        break;
    }
}

static int on_message(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
                      void *data)
{
    struct x11_session *session = data;
    AUTO_FREE struct x11_message *message = x11_worker_receive(session->worker);
    if (message && session->phase != PHASE_ENDED)
        take_message(session, message);
    return 0;
}

// The session keeps waiting, as another connection would only queue up behind this one.
static void on_silence(void *data)
{
    struct x11_session *session = data;
    struct error reason;
    error_set(&reason, "the X server %s does not answer", session->setup.address.x11);
    if (session->setup.only_looks)
        end(session, SESSION_FAILED, reason.text);
    else
        session->setup.events->asking(session->setup.data, reason.text);
}

static void *create(const struct session_setup *setup)
{
    struct x11_session *session = NEW(struct x11_session);
    struct error error;
    session->setup = *setup;
    session->injector.type = &injector_type;
    session->clipboard.type = &clipboard_type;
    timer_init(&session->patience, setup->loop, on_silence, session);
    timer_start(&session->patience, ANSWER_PATIENCE);
    session->worker =
        x11_worker_start(&(struct x11_job){.display = setup->address.x11,
                                           .authority = setup->address.x11_authority,
                                           .is_guess = strcmp(setup->config->source, "x11") != 0,
                                           .run = agent_run},
                         &error);
    if (!session->worker)
        end(session, SESSION_ABSENT, error.text);
    else if (sd_event_add_io(setup->loop, &session->messages, x11_worker_fd(session->worker),
                             EPOLLIN, on_message, session) < 0)
        end(session, SESSION_FAILED, "cannot watch the X server");
    return session;
}

// A server that has been given input still gets the releases, however late it answers.
static void destroy(void *data)
{
    struct x11_session *session = data;
    sd_event_source_disable_unref(session->messages);
    timer_finish(&session->patience);
    x11_worker_stop(session->worker, session->first[0] != '\0');
    free(session);
}

const struct session_type x11_session = {
    .name = "x11",
    .title = "the X server",
    .needs = NEEDS_X11,
    .create = create,
    .destroy = destroy,
    .open_monitor = open_monitor,
    .point_at = point_at,
    .set_mode = set_mode,
};
