// An attempt is a look at the bus, and then a session with whoever is there.
#include "daemon/desktop/desktop.h"

#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "daemon/desktop/bus.h"
#include "daemon/desktop/headless.h"
#include "daemon/desktop/portal/messages.h"
#include "daemon/desktop/watcher.h"

#define RETRY_DELAY (500 * MILLISECOND)
// A session that fails has made work for the compositor, so those get further apart.
#define LONGEST_RETRY_DELAY (2 * SECOND)
// Attempts that may open a dialog get much further apart.
#define FIRST_DIALOG_DELAY (60 * SECOND)
#define LONGEST_DIALOG_DELAY (3600 * SECOND)
#define SIZING_PATIENCE (2 * SECOND) // a desktop may refuse the size
#define DRAIN_POLL (10 * MILLISECOND)
#define POLL_EVERY SECOND
#define LOCKED "the screen is locked: capture resumes when it is unlocked"

enum phase {
    PHASE_WAITING, // for the timer
    PHASE_LOOKING,
    PHASE_ASKING,
    PHASE_ABSENT, // the timer tries the next type of session
    PHASE_SIZING, // the monitor takes its configured size, or the timer gives up on that
    PHASE_READY,
    PHASE_LOST,    // waiting, while the session may yet say that it was closed
    PHASE_CLOSED,  // by the desktop; the timer decides whether the user did that
    PHASE_REFUSED, // until a reload, or the next login
};

struct desktop {
    sd_event *loop;
    const struct config *config;
    const char *instance;
    const struct desktop_events *events;
    void *data;

    enum phase phase;
    struct timer attempt, poll;
    int64_t retry_delay, dialog_delay; // the last of each; 0: none yet
    int64_t session_started, session_closed;

    desktop_folder folder; // once found it stays: its restart must not expose the user's own screen
    struct watcher *watcher;
    bool watcher_is_stale, locked, replaces_monitor;
    bool had_monitor, monitor_missing; // of the machine's own, when the last session began and now

    struct desktop_signs signs;      // as last found
    struct error absence;            // why the last type that was tried is not for this desktop
    const struct session_type *type; // of the last session
    struct desktop_facts facts;
    struct capture_target captured; // the monitor that the config chooses
    monitor_name pointed_at;
    sd_bus *bus;
    void *session;

    struct controls *controls;
    struct desktop_abilities wanted, asked_for;
};

static bool source_is(const struct desktop *desktop, const char *source)
{
    return strcmp(desktop->config->source, source) == 0;
}

static bool is_headless(const struct desktop *desktop)
{
    return desktop->folder[0] || headless_is_joined();
}

static bool has_session(const struct desktop *desktop)
{
    return desktop->phase == PHASE_ASKING || desktop->phase == PHASE_SIZING ||
           desktop->phase == PHASE_READY;
}

static void set_phase(struct desktop *desktop, enum phase phase)
{
    desktop->phase = phase;
    controls_set_live(desktop->controls, phase == PHASE_READY);
}

static void attempt_after(struct desktop *desktop, int64_t delay)
{
    set_phase(desktop, PHASE_WAITING);
    timer_start(&desktop->attempt, delay);
}

static void wait_for(struct desktop *desktop, const char *reason)
{
    attempt_after(desktop, RETRY_DELAY);
    desktop->events->waiting(desktop->data, reason);
}

static int64_t within(int64_t delay, int64_t shortest, int64_t longest)
{
    return delay < shortest ? shortest : delay > longest ? longest : delay;
}

static void retry(struct desktop *desktop)
{
    bool again = clock_now() - desktop->session_started < LONGEST_RETRY_DELAY;
    desktop->retry_delay =
        within(again ? 2 * desktop->retry_delay : 0, RETRY_DELAY, LONGEST_RETRY_DELAY);
    attempt_after(desktop, desktop->retry_delay);
}

void desktop_retry(struct desktop *desktop)
{
    if (desktop->phase != PHASE_READY)
        return;
    retry(desktop);
    set_phase(desktop, PHASE_LOST);
}

void desktop_restart(struct desktop *desktop)
{
    desktop->retry_delay = desktop->dialog_delay = 0;
    desktop->had_monitor = false;
    attempt_after(desktop, 0);
}

static void on_asking(void *data, const char *detail)
{
    struct desktop *desktop = data;
    if (has_session(desktop))
        desktop->events->waiting(desktop->data, detail);
}

static bool lacks_own_size(const struct desktop *desktop)
{
    const struct capture_target *target = &desktop->captured;
    const struct monitor_info *monitor = desktop_facts_named(&desktop->facts, target->monitor);
    return target->resizable && monitor &&
           !size_equal(monitor->size, (struct size){target->own_width, target->own_height});
}

static void on_facts(void *data, const struct desktop_facts *facts)
{
    struct desktop *desktop = data;
    desktop->facts = *facts;
    if (desktop->events->found)
        desktop->events->found(desktop->data, desktop->type->title, facts);
    else if (desktop->phase == PHASE_READY)
        desktop->events->monitors_changed(desktop->data);
    else if (desktop->phase == PHASE_SIZING && !lacks_own_size(desktop))
        timer_start(&desktop->attempt, 0);
}

// Fills in the monitor's own size and a private desktop's PipeWire socket.
static struct capture_target complete(const struct desktop *desktop, struct capture_target target)
{
    const struct monitor_info *monitor = desktop_facts_named(&desktop->facts, target.monitor);
    struct size own = {target.width, target.height};
    bool keeps_size = !desktop->config->monitor_size.width || headless_is_sized(desktop->folder);
    if (target.resizable)
        own = monitor && keeps_size ? monitor->size : config_monitor_size(desktop->config);
    if (!target.own_width) {
        target.own_width = own.width;
        target.own_height = own.height;
    }
    if (desktop->folder[0])
        snprintf(target.socket, sizeof target.socket, "%s/pipewire-0", desktop->folder);
    return target;
}

static const char *source_name(const struct desktop *desktop)
{
    return desktop->type ? desktop->type->name : "pipewire";
}

static void begin_capture(struct desktop *desktop)
{
    set_phase(desktop, PHASE_READY);
    desktop->dialog_delay = 0;
    if (desktop->bus && !is_headless(desktop))
        desktop->had_monitor = watcher_begin_session(desktop->watcher, &desktop->captured);
    desktop->events->ready(desktop->data, source_name(desktop), &desktop->captured);
    desktop->events->monitors_changed(desktop->data);
}

// The engine has a connection of its own, so its first picture could overtake the new size.
static void size_before_capture(struct desktop *desktop)
{
    const struct capture_target *target = &desktop->captured;
    set_phase(desktop, PHASE_SIZING);
    timer_start(&desktop->attempt, SIZING_PATIENCE);
    desktop->type->set_mode(desktop->session, target->monitor,
                            &(struct mode_request){{target->own_width, target->own_height}});
}

static void on_ready(void *data, const struct capture_target *bare)
{
    struct desktop *desktop = data;
    if (!has_session(desktop))
        return;
    struct capture_target target = complete(desktop, *bare);
    bool is_first = desktop->phase == PHASE_ASKING;
    if (!is_first && strcmp(target.monitor, desktop->captured.monitor) != 0) {
        desktop->events->opened(desktop->data, source_name(desktop), &target);
        return;
    }
    bool may_have_clients_size = desktop->captured.resizable;
    desktop->captured = target;
    if (is_first) {
        TEXT_COPY(desktop->pointed_at, target.monitor);
        if (is_headless(desktop) && desktop->facts.can_add_monitor && !target.own_width)
            log_info("monitor %s keeps its size and rate; [capture] monitor = virtual adds one "
                     "that follows the viewer",
                     target.monitor);
    }
    if (is_first && !may_have_clients_size && lacks_own_size(desktop))
        size_before_capture(desktop);
    else if (desktop->phase != PHASE_SIZING)
        begin_capture(desktop);
}

static void on_connection(void *data, int fd)
{
    struct desktop *desktop = data;
    if (desktop->phase == PHASE_READY)
        desktop->events->connection(desktop->data, fd);
}

static int on_probe_reply(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct desktop *desktop = data;
    if (desktop->phase != PHASE_CLOSED)
        return 0;
    if (bus_refusal(reply) && !bus_name_is_missing(reply))
        attempt_after(desktop, RETRY_DELAY);
    else
        timer_start(&desktop->attempt, RETRY_DELAY);
    return 0;
}

// "Stop sharing" closes a session just as a screen lock, a monitor change or a crash does. The user
// is taken to have stopped it unless one of those shows within a moment. GNOME reports its lock
// only after an animation, but refuses new sessions at once, so this asks for one. It is never
// started, so the user sees nothing.
static void probe_after_close(struct desktop *desktop)
{
    static const struct bus_object mutter = {MUTTER_NAME, MUTTER_PATH, MUTTER_NAME};
    set_phase(desktop, PHASE_CLOSED);
    desktop->session_closed = clock_now();
    timer_stop(&desktop->attempt);
    if (bus_call(desktop->bus, &mutter, "CreateSession", on_probe_reply, desktop, "a{sv}", 0) < 0)
        attempt_after(desktop, RETRY_DELAY);
}

static void on_ended(void *data, enum session_end how, const char *reason)
{
    struct desktop *desktop = data;
    bool was_ready = desktop->phase == PHASE_READY || desktop->phase == PHASE_LOST;
    // Nobody sits at a headless desktop, so nobody could let its viewers in again.
    bool may_be_stopped =
        how == SESSION_CLOSED && was_ready && desktop->bus && !is_headless(desktop);
    if (!has_session(desktop) && !may_be_stopped)
        return;
    if (how == SESSION_ABSENT) {
        error_set(&desktop->absence, "%s", reason);
        set_phase(desktop, PHASE_ABSENT);
        timer_start(&desktop->attempt, 0);
        return;
    }
    struct error detail;
    error_set(&detail, "%s", reason);
    if (may_be_stopped) {
        probe_after_close(desktop);
    } else if (how == SESSION_OUTGROWN) {
        desktop->replaces_monitor = true;
        attempt_after(desktop, 0);
    } else if (how == SESSION_FAILED || how == SESSION_CLOSED) {
        retry(desktop);
    } else if (how == SESSION_DENIED && !desktop->locked) { // a lock cancels dialogs too
        set_phase(desktop, PHASE_REFUSED);
        timer_start(&desktop->attempt, 0); // to hang up
        error_set(&detail, "%s; `punktd reload` asks again", reason);
    } else {
        int64_t first = how == SESSION_FAILED_SLOWLY ? LONGEST_RETRY_DELAY : FIRST_DIALOG_DELAY;
        desktop->dialog_delay = within(4 * desktop->dialog_delay, first, LONGEST_DIALOG_DELAY);
        attempt_after(desktop, desktop->dialog_delay);
        error_set(&detail, "%s; asking again after %d s, or at `punktd reload`", reason,
                  (int)(desktop->dialog_delay / SECOND));
    }
    desktop->events->waiting(desktop->data, desktop->locked ? LOCKED : detail.text);
}

static void start_session(struct desktop *desktop, const struct session_type *type)
{
    static const struct session_events events = {.found = on_facts,
                                                 .asking = on_asking,
                                                 .ready = on_ready,
                                                 .connection = on_connection,
                                                 .ended = on_ended};
    set_phase(desktop, PHASE_ASKING);
    desktop->session_started = clock_now();
    desktop->type = type;
    desktop->facts.monitor_count = 0;
    desktop->asked_for = desktop->wanted;
    struct desktop_abilities wanted = desktop->wanted;
    wanted.clipboard |= wanted.input && type->types_by_pasting;
    controls_begin_session(desktop->controls, wanted, is_headless(desktop));
    controls_set_wayland(desktop->controls, desktop->signs.address.wayland);
    if (type->bus_name && bus_connect(&desktop->bus, desktop->loop, desktop->folder) < 0) {
        on_ended(desktop, SESSION_FAILED, "the session bus takes no connection");
        return;
    }
    desktop->session =
        type->create(&(struct session_setup){.loop = desktop->loop,
                                             .bus = desktop->bus,
                                             .address = desktop->signs.address,
                                             .is_headless = is_headless(desktop),
                                             .replaces_monitor = desktop->replaces_monitor,
                                             .only_looks = desktop->events->found != NULL,
                                             .config = desktop->config,
                                             .instance = desktop->instance,
                                             .events = &events,
                                             .data = desktop,
                                             .controls = desktop->controls,
                                             .wanted = wanted});
}

// When a start fails, the portal revokes its permission or opens a dialog that nobody is there to
// answer. So it is not asked while the screen is locked or the monitor is off.
static void try_portal(struct desktop *desktop)
{
    static const struct desktop_facts unasked = {
        .picture = "ScreenCast, through PipeWire; a dialog asks for the monitor once",
        .input = "RemoteDesktop where the portal has it, else uinput",
        .clipboard = "where the portal has one, from xdg-desktop-portal 1.18 on",
        .resizing = "with [capture] monitor = virtual, where the portal can make one"};
    if (desktop->events->found) {
        desktop->events->found(desktop->data, portal_session.title, &unasked);
        return;
    }
    bool was_missing = desktop->monitor_missing;
    desktop->monitor_missing = desktop->had_monitor && !watcher_check_connectors(desktop->watcher);
    if (desktop->locked && desktop->signs.mutter)
        wait_for(desktop, LOCKED);
    else if (desktop->monitor_missing)
        wait_for(desktop, "waiting for a monitor: the one that was shared is off or unplugged");
    else if (was_missing)
        attempt_after(desktop, SECOND); // for the compositor to take it up
    else
        start_session(desktop, &portal_session);
}

static void try_next(struct desktop *desktop)
{
    const char *source = desktop->config->source;
    const struct session_type *type =
        finder_next(desktop->type, source, &desktop->signs, is_headless(desktop));
    struct error reason;
    error_set(&reason, "waiting for a desktop: %s",
              desktop->type ? desktop->absence.text : finder_missing(source, is_headless(desktop)));
    desktop->type = NULL;
    if (type == &portal_session)
        try_portal(desktop);
    else if (type)
        start_session(desktop, type);
    else
        wait_for(desktop, reason.text);
}

static void on_found(void *data, const struct desktop_signs *signs)
{
    struct desktop *desktop = data;
    if (desktop->phase != PHASE_LOOKING)
        return;
    desktop->signs = *signs;
    try_next(desktop);
}

// A service that crashes sends no Closed signal: only its name leaves the bus.
static void on_name_gone(void *data, const char *name)
{
    struct desktop *desktop = data;
    const struct session_type *type = desktop->type;
    if (!type || !type->bus_name)
        return;
    bool is_ours = strcmp(name, type->bus_name) == 0, is_mutter = strcmp(name, MUTTER_NAME) == 0;
    bool ends_dialog = type == &portal_session && desktop->phase == PHASE_ASKING && !is_mutter;
    if (has_session(desktop) && (is_ours || ends_dialog)) {
        struct error reason;
        error_set(&reason, "%s has gone", type->title);
        on_ended(desktop, SESSION_FAILED, reason.text);
    } else if (desktop->phase == PHASE_REFUSED && (is_ours || is_mutter)) {
        desktop_restart(desktop); // the login at which the user said no has ended
    }
}

static void on_name_new(void *data, const char *name)
{
    struct desktop *desktop = data;
    bool tries_others = desktop->type && desktop->type != &mutter_session &&
                        (desktop->phase == PHASE_REFUSED || desktop->phase == PHASE_ASKING ||
                         desktop->phase == PHASE_ABSENT);
    if (tries_others && strcmp(name, MUTTER_NAME) == 0 && source_is(desktop, "auto"))
        desktop_restart(desktop);
    else if (desktop->phase == PHASE_WAITING)
        attempt_after(desktop, 0);
}

// Some desktops go on casting while they are locked, so the lock itself ends nothing.
static void on_lock_changed(void *data, bool locked)
{
    struct desktop *desktop = data;
    if (locked == desktop->locked)
        return;
    desktop->locked = locked;
    if (desktop->phase == PHASE_WAITING && locked)
        desktop->events->waiting(desktop->data, LOCKED);
    else if (desktop->phase == PHASE_WAITING)
        attempt_after(desktop, 0);
}

static void on_disconnected(void *data)
{
    struct desktop *desktop = data;
    desktop->watcher_is_stale = true;
    if (desktop->bus || !desktop->session)
        wait_for(desktop, "the session bus has gone");
}

static bool must_linger(const struct desktop *desktop)
{
    return controls_is_draining(desktop->controls) ||
           (desktop->session && desktop->type->must_linger &&
            desktop->type->must_linger(desktop->session));
}

static void end_session(struct desktop *desktop)
{
    controls_end_session(desktop->controls);
    if (desktop->session)
        desktop->type->destroy(desktop->session);
    desktop->session = NULL;
    desktop->bus = sd_bus_close_unref(desktop->bus);
}

static void end_watcher(struct desktop *desktop)
{
    watcher_destroy(desktop->watcher);
    desktop->watcher = NULL;
    desktop->watcher_is_stale = desktop->locked = false;
}

static void look(struct desktop *desktop)
{
    static const struct watcher_events events = {.found = on_found,
                                                 .name_new = on_name_new,
                                                 .name_gone = on_name_gone,
                                                 .lock_changed = on_lock_changed,
                                                 .disconnected = on_disconnected};
    struct error error;
    if (!desktop->watcher)
        desktop->watcher = watcher_create(desktop->loop, desktop->folder, &events, desktop, &error);
    struct desktop_signs off_bus = {.address = finder_address(desktop->folder)};
    set_phase(desktop, PHASE_LOOKING);
    timer_start(&desktop->poll, POLL_EVERY);
    if (desktop->watcher) {
        watcher_look(desktop->watcher);
    } else if (source_is(desktop, "wayland") || source_is(desktop, "x11") ||
               finder_next(NULL, desktop->config->source, &off_bus, is_headless(desktop))) {
        on_found(desktop, &off_bus);
    } else {
        error_set(&error,
                  "waiting for a desktop: no session bus (%s), and no display in WAYLAND_DISPLAY "
                  "or DISPLAY; punktd-desktop starts a headless one",
                  error.text);
        wait_for(desktop, error.text);
    }
}

// Returns true only when a headless desktop is first found.
static bool find_headless(struct desktop *desktop)
{
    if (is_headless(desktop) || !headless_find(desktop->instance, desktop->folder))
        return false;
    if (!desktop->events->found)
        log_info("using the headless desktop in %s", desktop->folder);
    desktop->watcher_is_stale = true;
    return true;
}

// Looks for changes that send no signal: a monitor's cable, and a new headless desktop.
static void on_poll(void *data)
{
    struct desktop *desktop = data;
    if (source_is(desktop, "pipewire") || is_headless(desktop))
        return;
    if (desktop->watcher)
        watcher_check_connectors(desktop->watcher);
    timer_start(&desktop->poll, POLL_EVERY);
    if (find_headless(desktop)) {
        desktop_restart(desktop);
        desktop->events->waiting(desktop->data, "waiting for the headless desktop");
    }
}

static void attempt(void *data)
{
    struct desktop *desktop = data;
    if (desktop->phase == PHASE_SIZING) {
        begin_capture(desktop);
        return;
    }
    if (must_linger(desktop)) {
        timer_start(&desktop->attempt, DRAIN_POLL);
        return;
    }
    end_session(desktop);
    if (desktop->phase == PHASE_ABSENT) {
        try_next(desktop);
        return;
    }
    if (desktop->phase == PHASE_CLOSED && !desktop->locked &&
        !watcher_saw_disruption(desktop->watcher, desktop->session_closed)) {
        set_phase(desktop, PHASE_REFUSED);
        desktop->events->waiting(
            desktop->data, "sharing was stopped on the desktop; `punktd reload` starts it again");
    }
    if (desktop->phase == PHASE_REFUSED)
        return;
    desktop->type = NULL;
    find_headless(desktop);
    if (desktop->watcher_is_stale || source_is(desktop, "pipewire"))
        end_watcher(desktop);
    if (source_is(desktop, "pipewire")) {
        struct capture_target target = {0};
        TEXT_COPY(target.name, desktop->config->node);
        set_phase(desktop, PHASE_ASKING);
        on_ready(desktop, &target);
    } else {
        look(desktop);
    }
}

struct desktop *desktop_create(sd_event *loop, const struct config *config, const char *instance,
                               const struct desktop_events *events, void *data)
{
    struct desktop *desktop = NEW(struct desktop);
    *desktop = (struct desktop){.loop = loop,
                                .config = config,
                                .instance = instance,
                                .events = events,
                                .data = data,
                                .controls = controls_create(loop)};
    timer_init(&desktop->attempt, loop, attempt, desktop);
    timer_init(&desktop->poll, loop, on_poll, desktop);
    attempt_after(desktop, 0);
    return desktop;
}

void desktop_destroy(struct desktop *desktop)
{
    if (!desktop)
        return;
    set_phase(desktop, PHASE_WAITING); // so that what the session still says is ignored
    // The loop has ended.
    while (must_linger(desktop) && sd_bus_process(desktop->bus, NULL) >= 0)
        sd_bus_wait(desktop->bus, DRAIN_POLL / MICROSECOND);
    end_session(desktop);
    end_watcher(desktop);
    timer_finish(&desktop->attempt);
    timer_finish(&desktop->poll);
    controls_destroy(desktop->controls);
    free(desktop);
}

void desktop_set_wanted(struct desktop *desktop, bool input, bool clipboard)
{
    desktop->wanted = (struct desktop_abilities){.input = input, .clipboard = clipboard};
}

bool desktop_wants_restart(const struct desktop *desktop)
{
    return desktop->phase == PHASE_REFUSED ||
           (desktop->phase == PHASE_WAITING && desktop->dialog_delay) ||
           (desktop->session &&
            memcmp(&desktop->wanted, &desktop->asked_for, sizeof desktop->wanted) != 0);
}

struct controls *desktop_controls(const struct desktop *desktop)
{
    return desktop->controls;
}

static bool can_ask(const struct desktop *desktop)
{
    return desktop->phase == PHASE_READY && desktop->session;
}

const struct desktop_facts *desktop_monitors(const struct desktop *desktop)
{
    bool has_choice = can_ask(desktop) && desktop->type->open_monitor &&
                      desktop->facts.monitor_count > 1 &&
                      strcmp(desktop->config->monitor, "auto") == 0;
    return has_choice ? &desktop->facts : NULL;
}

bool desktop_has_further_monitor(const struct desktop *desktop, const char *monitor)
{
    return desktop_monitors(desktop) && strcmp(monitor, desktop->captured.monitor) != 0 &&
           desktop_facts_named(&desktop->facts, monitor);
}

void desktop_open_monitor(struct desktop *desktop, const char *monitor)
{
    if (desktop_has_further_monitor(desktop, monitor))
        desktop->type->open_monitor(desktop->session, monitor);
}

void desktop_close_monitor(struct desktop *desktop, const char *monitor)
{
    if (can_ask(desktop) && desktop->type->close_monitor &&
        strcmp(monitor, desktop->captured.monitor) != 0)
        desktop->type->close_monitor(desktop->session, monitor);
}

void desktop_point_at(struct desktop *desktop, const char *monitor)
{
    if (!can_ask(desktop) || !desktop->type->point_at || strcmp(monitor, desktop->pointed_at) == 0)
        return;
    TEXT_COPY(desktop->pointed_at, monitor);
    desktop->type->point_at(desktop->session, monitor);
}

void desktop_set_mode(struct desktop *desktop, const char *monitor, const struct mode_request *mode)
{
    if (can_ask(desktop) && desktop->type->set_mode)
        desktop->type->set_mode(desktop->session, monitor, mode);
}

void desktop_open_connection(struct desktop *desktop)
{
    if (can_ask(desktop) && desktop->type->open_connection)
        desktop->type->open_connection(desktop->session);
}

const char *desktop_private_folder(const struct desktop *desktop)
{
    return desktop->folder;
}

bool desktop_forget_permission(const char *instance, struct error *error)
{
    return portal_store_token(instance, "", "", error);
}
