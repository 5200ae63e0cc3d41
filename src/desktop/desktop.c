// An attempt is a look at the bus, and then a session with whoever is there.
#include "desktop/desktop.h"

#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "desktop/bus.h"
#include "desktop/connectors.h"
#include "desktop/headless.h"
#include "desktop/session.h"
#include "desktop/survey.h"

#define RETRY_DELAY (500 * MILLISECOND)
// A session that fails has made work for the compositor, so those get further apart.
#define LONGEST_RETRY_DELAY (2 * SECOND)
#define LET_GO_POLL (10 * MILLISECOND)
#define LOCKED "the screen is locked: capture resumes when it is unlocked"

enum phase {
    PHASE_RESTING, // until the timer
    PHASE_LOOKING,
    PHASE_ASKING,
    PHASE_READY,
    PHASE_REFUSED, // until something changes
};

struct desktop {
    sd_event *loop;
    const struct config *config;
    const char *instance;
    const struct desktop_events *events;
    void *data;

    enum phase phase;
    struct timer attempt;
    int64_t delay, session_started;
    enum session_end refusal;

    desktop_folder folder; // once found it stays: its restart must not expose the user's own screen
    struct survey *survey;
    bool disconnected, locked;
    bool had_monitor, monitor_missing; // of the machine's own, when the last session began and now

    const struct session_type *type;
    sd_bus *bus;
    void *session;

    struct controls *controls;
    struct desktop_abilities asked_for; // of the session
    struct scale_wish scale_wish;
};

static bool source_is(const struct desktop *desktop, const char *source)
{
    return strcmp(desktop->config->source, source) == 0;
}

static bool has_session(const struct desktop *desktop)
{
    return desktop->phase == PHASE_ASKING || desktop->phase == PHASE_READY;
}

static void rest(struct desktop *desktop, int64_t delay)
{
    desktop->phase = PHASE_RESTING;
    controls_set_live(desktop->controls, false);
    timer_start(&desktop->attempt, delay);
}

static void wait_for(struct desktop *desktop, const char *reason)
{
    rest(desktop, RETRY_DELAY);
    desktop->events->waiting(desktop->data, reason);
}

void desktop_retry(struct desktop *desktop)
{
    if (!has_session(desktop))
        return;
    bool again = clock_now() - desktop->session_started < LONGEST_RETRY_DELAY;
    int64_t longer = again && desktop->delay ? 2 * desktop->delay : RETRY_DELAY;
    desktop->delay = longer < LONGEST_RETRY_DELAY ? longer : LONGEST_RETRY_DELAY;
    rest(desktop, desktop->delay);
}

void desktop_restart(struct desktop *desktop)
{
    desktop->delay = 0;
    desktop->had_monitor = false;
    rest(desktop, 0);
}

static void on_asking(void *data, const char *notice)
{
    struct desktop *desktop = data;
    if (has_session(desktop))
        desktop->events->waiting(desktop->data, notice);
}

static void on_ready(void *data, const struct capture_target *target)
{
    struct desktop *desktop = data;
    if (!has_session(desktop))
        return;
    struct capture_target located = *target;
    if (desktop->folder[0])
        snprintf(located.socket, sizeof located.socket, "%s/pipewire-0", desktop->folder);
    desktop->phase = PHASE_READY;
    controls_set_live(desktop->controls, true);
    desktop->had_monitor = !target->width && connectors_have_monitor();
    desktop->events->ready(desktop->data, desktop->type ? desktop->type->name : "pipewire",
                           &located);
}

static void on_connection(void *data, int fd)
{
    struct desktop *desktop = data;
    if (desktop->phase == PHASE_READY)
        desktop->events->connection(desktop->data, fd);
}

static void on_ended(void *data, enum session_end how, const char *reason)
{
    struct desktop *desktop = data;
    if (!has_session(desktop))
        return;
    struct error detail;
    if (how == SESSION_FAILED || how == SESSION_CLOSED) {
        desktop_retry(desktop);
        error_set(&detail, "%s", reason);
    } else {
        desktop->phase = PHASE_REFUSED;
        controls_set_live(desktop->controls, false);
        desktop->refusal = desktop->locked ? SESSION_DISMISSED : how;
        timer_start(&desktop->attempt, 0); // to hang up
        error_set(&detail, "%s; `punktd reload` asks again", reason);
    }
    desktop->events->waiting(desktop->data, desktop->locked ? LOCKED : detail.text);
}

static void start_session(struct desktop *desktop, const struct session_type *type)
{
    static const struct session_events events = {on_asking, on_ready, on_connection, on_ended};
    desktop->phase = PHASE_ASKING;
    desktop->session_started = clock_now();
    desktop->type = type;
    desktop->asked_for = controls_wanted(desktop->config);
    if (bus_connect(&desktop->bus, desktop->loop, desktop->folder) >= 0)
        desktop->session = type->create(&(struct session_setup){
            desktop->bus, desktop->config, desktop->instance, &events, desktop, desktop->controls,
            &desktop->scale_wish, desktop->asked_for});
    else
        on_ended(desktop, SESSION_FAILED, "the session bus takes no connection");
}

// The portal takes its permission back when a start fails, or else opens a dialog that nobody is
// there to answer. So it is not asked while that is sure to happen.
static void approach_portal(struct desktop *desktop, const struct findings *findings)
{
    bool was_missing = desktop->monitor_missing;
    desktop->monitor_missing = desktop->had_monitor && !connectors_have_monitor();
    if (desktop->locked && findings->mutter)
        wait_for(desktop, LOCKED);
    else if (desktop->monitor_missing)
        wait_for(desktop, "waiting for a monitor: the one that was shared is off or unplugged");
    else if (was_missing)
        rest(desktop, SECOND); // for the compositor to take it up
    else
        start_session(desktop, &portal_session);
}

static void on_found(void *data, const struct findings *findings)
{
    struct desktop *desktop = data;
    if (desktop->phase != PHASE_LOOKING)
        return;
    bool is_headless = desktop->folder[0] || headless_is_joined();
    bool may_use_mutter = !source_is(desktop, "portal");
    bool may_use_portal = !may_use_mutter || (source_is(desktop, "auto") && !is_headless);
    if (may_use_mutter && findings->mutter)
        start_session(desktop, &mutter_session);
    else if (may_use_portal && findings->portal)
        approach_portal(desktop, findings);
    else if (!may_use_mutter)
        wait_for(desktop, "waiting for a desktop: no portal is on the session bus");
    else if (may_use_portal)
        wait_for(desktop, "waiting for a desktop: neither Mutter nor a portal is on the session "
                          "bus; punktd-desktop starts a headless one");
    else
        wait_for(desktop, "waiting for a desktop: Mutter is not on the session bus; "
                          "punktd-desktop starts a headless one");
}

// What had failed may work now. A no is a no, though.
static void hurry(struct desktop *desktop)
{
    if (desktop->phase == PHASE_RESTING ||
        (desktop->phase == PHASE_REFUSED && desktop->refusal == SESSION_DISMISSED))
        rest(desktop, 0);
}

// A service that crashes says nothing itself.
static void on_name_changed(void *data, const char *name, bool has_gone)
{
    struct desktop *desktop = data;
    bool is_mutter = strcmp(name, MUTTER_NAME) == 0, is_portal = strcmp(name, PORTAL_NAME) == 0;
    bool with_portal = desktop->type == &portal_session;
    bool refused = desktop->phase == PHASE_REFUSED, asking = desktop->phase == PHASE_ASKING;
    bool better_way =
        is_mutter && source_is(desktop, "auto") && (refused || (asking && with_portal));
    if (has_gone && desktop->type && has_session(desktop) &&
        (strcmp(name, desktop->type->bus_name) == 0 || (with_portal && asking && !is_mutter))) {
        struct error reason;
        error_set(&reason, "%s has gone", desktop->type->title);
        on_ended(desktop, SESSION_FAILED, reason.text);
    } else if (has_gone ? is_portal && refused : better_way) {
        desktop_restart(desktop); // with the portal, the login at which it was refused has ended
    } else if (!has_gone) {
        hurry(desktop);
    }
}

// Some desktops go on casting while they are locked, so the lock itself ends nothing.
static void on_lock_changed(void *data, bool locked)
{
    struct desktop *desktop = data;
    if (locked == desktop->locked)
        return;
    desktop->locked = locked;
    if (!locked)
        hurry(desktop);
    else if (desktop->phase == PHASE_RESTING)
        desktop->events->waiting(desktop->data, LOCKED);
}

static void on_disconnected(void *data)
{
    struct desktop *desktop = data;
    desktop->disconnected = true;
    wait_for(desktop, "the session bus has gone");
}

static void end_session(struct desktop *desktop)
{
    controls_detach(desktop->controls);
    if (desktop->session)
        desktop->type->destroy(desktop->session);
    desktop->session = NULL;
    desktop->type = NULL;
    desktop->bus = sd_bus_close_unref(desktop->bus);
}

static void end_survey(struct desktop *desktop)
{
    survey_destroy(desktop->survey);
    desktop->survey = NULL;
    desktop->disconnected = desktop->locked = false;
}

static void look(struct desktop *desktop)
{
    static const struct survey_events events = {on_found, on_name_changed, on_lock_changed,
                                                on_disconnected};
    struct error error;
    if (!desktop->survey)
        desktop->survey = survey_create(desktop->loop, desktop->folder, &events, desktop, &error);
    if (desktop->survey) {
        desktop->phase = PHASE_LOOKING;
        survey_look(desktop->survey);
        return;
    }
    error_set(&error,
              "waiting for a desktop: no session bus (%s); punktd-desktop starts a headless one",
              error.text);
    wait_for(desktop, error.text);
}

static void attempt(void *data)
{
    struct desktop *desktop = data;
    if (!controls_let_go(desktop->controls)) {
        timer_start(&desktop->attempt, LET_GO_POLL);
        return;
    }
    end_session(desktop);
    if (desktop->phase == PHASE_REFUSED)
        return;
    bool moved = !desktop->folder[0] && !headless_is_joined() &&
                 headless_find(desktop->instance, desktop->folder);
    if (moved)
        log_info("using the headless desktop in %s", desktop->folder);
    if (moved || desktop->disconnected || source_is(desktop, "pipewire"))
        end_survey(desktop);
    if (source_is(desktop, "pipewire")) {
        struct capture_target target = {0};
        TEXT_COPY(target.name, desktop->config->node);
        desktop->phase = PHASE_ASKING;
        on_ready(desktop, &target);
    } else {
        look(desktop);
    }
}

struct desktop *desktop_create(sd_event *loop, const struct config *config, const char *instance,
                               const struct desktop_events *events, void *data)
{
    struct desktop *desktop = NEW(struct desktop);
    *desktop = (struct desktop){loop, config, instance, events, .data = data};
    desktop->controls = controls_create(loop, config);
    timer_init(&desktop->attempt, loop, attempt, desktop);
    rest(desktop, 0);
    return desktop;
}

void desktop_destroy(struct desktop *desktop)
{
    if (!desktop)
        return;
    rest(desktop, 0); // so that the session's last words are ignored
    // The loop has ended.
    while (!controls_let_go(desktop->controls) && sd_bus_process(desktop->bus, NULL) >= 0)
        sd_bus_wait(desktop->bus, LET_GO_POLL / MICROSECOND);
    end_session(desktop);
    end_survey(desktop);
    timer_finish(&desktop->attempt);
    controls_destroy(desktop->controls);
    free(desktop);
}

bool desktop_wants_restart(const struct desktop *desktop)
{
    struct desktop_abilities wanted = controls_wanted(desktop->config);
    return desktop->phase == PHASE_REFUSED ||
           (desktop->session && memcmp(&wanted, &desktop->asked_for, sizeof wanted) != 0);
}

struct controls *desktop_controls(const struct desktop *desktop)
{
    return desktop->controls;
}

void desktop_wish_scale(struct desktop *desktop, struct size size, double scale)
{
    struct scale_wish wish = {size, scale > 1 ? scale : 1}, *old = &desktop->scale_wish;
    if (size.width == old->size.width && size.height == old->size.height &&
        wish.scale == old->scale)
        return;
    *old = wish;
    if (desktop->phase == PHASE_READY && desktop->type && desktop->type->rescale)
        desktop->type->rescale(desktop->session);
}

void desktop_open_connection(struct desktop *desktop)
{
    if (desktop->phase == PHASE_READY && desktop->type && desktop->type->open_connection)
        desktop->type->open_connection(desktop->session);
}

const char *desktop_private_folder(const struct desktop *desktop)
{
    return desktop->folder;
}
