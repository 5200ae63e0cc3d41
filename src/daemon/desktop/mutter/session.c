// A session of Mutter's own ScreenCast interface, which asks nobody for permission. For input and
// the clipboard, it is part of a session of Mutter's RemoteDesktop.
//
// The steps, each begun by the reply to the one before: GetCurrentState, RemoteDesktop's
// CreateSession and SessionId, CreateSession, RecordMonitor or RecordVirtual, Start. Then the
// signal PipeWireStreamAdded names the node. A further monitor takes RecordMonitor and its stream's
// own Start, and stays until the session ends: it costs nothing while nobody takes its pictures.
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "daemon/desktop/mutter/display.h"

#define SCREEN_CAST MUTTER_NAME
#define REMOTE_DESKTOP MUTTER_REMOTE_DESKTOP

enum {
    CURSOR_HIDDEN = 0,
    CURSOR_METADATA = 2
};

// The stream of one monitor.
struct cast {
    struct mutter *mutter;
    struct capture_target target; // its id is 0 until there is a node
    object_path path;             // empty until Mutter has made it
};

struct mutter {
    struct session_setup setup;
    struct display display;
    bool stands_in; // for a real monitor, as none was on when it began
    object_path session;
    struct remote remote;    // its session is empty if there is none
    struct remote *attached; // the copy that input goes through, or NULL
    bool started;
    struct cast casts[MONITORS_MAX]; // the first is of the monitor that the config chooses
    int cast_count;
};

static struct bus_object cast_session(const struct mutter *mutter)
{
    return (struct bus_object){SCREEN_CAST, mutter->session, SCREEN_CAST ".Session"};
}

static struct bus_object remote_session(const struct mutter *mutter)
{
    return (struct bus_object){REMOTE_DESKTOP, mutter->remote.session, REMOTE_DESKTOP ".Session"};
}

// A cast that is part of a RemoteDesktop session is started through that, and only that says
// Closed.
static struct bus_object outer_session(const struct mutter *mutter)
{
    return mutter->remote.session[0] ? remote_session(mutter) : cast_session(mutter);
}

static void end(struct mutter *mutter, const char *reason)
{
    mutter->setup.events->ended(mutter->setup.data, SESSION_FAILED, reason);
}

// Reports a step that failed, and returns whether it went well.
static bool went_well(struct mutter *mutter, const char *step, int result)
{
    if (result < 0) {
        struct error reason;
        error_set(&reason, "waiting for Mutter: %s: %s", step, strerror(-result));
        end(mutter, reason.text);
    }
    return result >= 0;
}

static bool replied_well(struct mutter *mutter, const char *step, sd_bus_message *reply)
{
    const char *refusal = bus_refusal(reply);
    if (!refusal)
        return true;
    struct error reason;
    const char *those_on = mutter->display.monitors.all;
    if (strcmp(step, "RecordMonitor") == 0)
        error_set(&reason, "waiting for monitor %s: %s (those that are on: %s)",
                  mutter->display.connector, refusal, those_on[0] ? those_on : "none");
    else
        error_set(&reason, "waiting for Mutter: %s: %s", step, refusal);
    end(mutter, reason.text);
    return false;
}

static int on_stream_added(sd_bus_message *signal, void *data, UNUSED sd_bus_error *error)
{
    struct cast *cast = data;
    struct mutter *mutter = cast->mutter;
    if (cast->target.width || cast->target.resizable)
        controls_grant_resize(mutter->setup.controls);
    if (went_well(mutter, "PipeWireStreamAdded",
                  sd_bus_message_read(signal, "u", &cast->target.id)))
        mutter->setup.events->ready(mutter->setup.data, &cast->target);
    return 0;
}

static struct cast *add_cast(struct mutter *mutter, const char *monitor)
{
    struct cast *cast = &mutter->casts[mutter->cast_count++];
    cast->mutter = mutter;
    TEXT_COPY(cast->target.monitor, monitor);
    return cast;
}

static struct cast *find_cast(struct mutter *mutter, const char *monitor)
{
    for (int i = 0; i < mutter->cast_count; i++) {
        if (strcmp(mutter->casts[i].target.monitor, monitor) == 0)
            return &mutter->casts[i];
    }
    return NULL;
}

// Reads the reply to RecordMonitor or RecordVirtual. Returns a negative errno on failure.
static int watch_cast(struct cast *cast, sd_bus_message *reply)
{
    const char *path = NULL;
    int result = sd_bus_message_read(reply, "o", &path);
    if (result < 0)
        return result;
    TEXT_COPY(cast->path, path);
    return sd_bus_match_signal_async(cast->mutter->setup.bus, NULL, SCREEN_CAST, path,
                                     SCREEN_CAST ".Stream", "PipeWireStreamAdded", on_stream_added,
                                     NULL, cast);
}

static int on_closed(UNUSED sd_bus_message *signal, void *data, UNUSED sd_bus_error *error)
{
    struct mutter *mutter = data;
    mutter->setup.events->ended(mutter->setup.data, SESSION_CLOSED,
                                "Mutter has ended the screen cast");
    return 0;
}

// Input waits for the monitor: a virtual one is made only when its picture is first taken.
static void follow_display(struct mutter *mutter)
{
    if (mutter->started && display_update(&mutter->display))
        controls_grant_input(mutter->setup.controls);
}

static int on_clipboard(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct mutter *mutter = data;
    const char *refusal = bus_refusal(reply);
    if (refusal) {
        log_warning("viewers have no clipboard: EnableClipboard: %s", refusal);
        controls_take_clipboard(mutter->setup.controls, NULL);
    }
    return 0;
}

static int on_started(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct mutter *mutter = data;
    if (!replied_well(mutter, "Start", reply))
        return 0;
    mutter->started = true;
    if (mutter->remote.session[0]) {
        struct bus_object session = remote_session(mutter);
        mutter->attached = controls_attach(mutter->setup.controls, &mutter->remote);
        mutter->display.origin = &mutter->attached->monitor;
        // It listens first, as Mutter tells what the clipboard holds before it answers.
        controls_grant_clipboard(mutter->setup.controls);
        if (mutter->setup.wanted.clipboard)
            went_well(mutter, "EnableClipboard",
                      bus_call(mutter->setup.bus, &session, "EnableClipboard", on_clipboard, mutter,
                               "a{sv}", 0));
    }
    follow_display(mutter);
    return 0;
}

static int on_stream(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct cast *cast = data;
    struct mutter *mutter = cast->mutter;
    const char *step = cast->target.width ? "RecordVirtual" : "RecordMonitor";
    if (!replied_well(mutter, step, reply) || !went_well(mutter, step, watch_cast(cast, reply)))
        return 0;
    TEXT_COPY(mutter->remote.stream, cast->path);
    struct bus_object outer = outer_session(mutter);
    went_well(mutter, "Start",
              bus_call(mutter->setup.bus, &outer, "Start", on_started, mutter, ""));
    return 0;
}

static int record(struct cast *cast, sd_bus_message_handler_t on_reply)
{
    const struct mutter *mutter = cast->mutter;
    uint32_t cursor = mutter->setup.config->cursor ? CURSOR_METADATA : CURSOR_HIDDEN;
    struct bus_object session = cast_session(mutter);
    if (!cast->target.width)
        return bus_call(mutter->setup.bus, &session, "RecordMonitor", on_reply, cast, "sa{sv}",
                        cast->target.monitor, 1, "cursor-mode", "u", cursor);
    return bus_call(mutter->setup.bus, &session, "RecordVirtual", on_reply, cast, "a{sv}", 1,
                    "cursor-mode", "u", cursor);
}

static int on_session(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct mutter *mutter = data;
    const char *session = NULL;
    if (!replied_well(mutter, "CreateSession", reply) ||
        !went_well(mutter, "CreateSession", sd_bus_message_read(reply, "o", &session)))
        return 0;
    TEXT_COPY(mutter->session, session);
    struct bus_object outer = outer_session(mutter);
    int result = sd_bus_match_signal_async(mutter->setup.bus, NULL, outer.name, outer.path,
                                           outer.interface, "Closed", on_closed, NULL, mutter);
    went_well(mutter, "recording", result < 0 ? result : record(mutter->casts, on_stream));
    return 0;
}

// `remote_id` may be NULL.
static void create_cast(struct mutter *mutter, const char *remote_id)
{
    static const struct bus_object service = {SCREEN_CAST, MUTTER_PATH, SCREEN_CAST};
    went_well(mutter, "CreateSession",
              bus_call(mutter->setup.bus, &service, "CreateSession", on_session, mutter, "a{sv}",
                       remote_id ? 1 : 0, "remote-desktop-session-id", "s", remote_id));
}

static int on_remote_id(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    const char *id = NULL;
    if (replied_well(data, "SessionId", reply) &&
        went_well(data, "SessionId", sd_bus_message_read(reply, "v", "s", &id)))
        create_cast(data, id);
    return 0;
}

static int on_remote_session(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct mutter *mutter = data;
    if (bus_name_is_missing(reply)) {
        controls_lack_input(mutter->setup.controls,
                            "this desktop has Mutter's ScreenCast, but not its RemoteDesktop");
        create_cast(mutter, NULL);
        return 0;
    }
    const char *session = NULL;
    if (!replied_well(mutter, "CreateSession", reply) ||
        !went_well(mutter, "CreateSession", sd_bus_message_read(reply, "o", &session)))
        return 0;
    TEXT_COPY(mutter->remote.session, session);
    struct bus_object properties = {REMOTE_DESKTOP, session, BUS_PROPERTIES};
    went_well(mutter, "SessionId",
              bus_call(mutter->setup.bus, &properties, "Get", on_remote_id, mutter, "ss",
                       REMOTE_DESKTOP ".Session", "SessionId"));
    return 0;
}

static void begin(struct mutter *mutter)
{
    static const struct bus_object service = {REMOTE_DESKTOP, "/org/gnome/Mutter/RemoteDesktop",
                                              REMOTE_DESKTOP};
    display_start(&mutter->display, &mutter->setup);
    display_tell(&mutter->display);
    if (mutter->setup.only_looks)
        return;
    add_cast(mutter, "")->target = display_target(&mutter->display);
    mutter->stands_in =
        !mutter->display.monitors.has_real && strcmp(mutter->setup.config->monitor, "auto") == 0;
    if (mutter->setup.wanted.input || mutter->setup.wanted.clipboard)
        went_well(
            mutter, "CreateSession",
            bus_call(mutter->setup.bus, &service, "CreateSession", on_remote_session, mutter, ""));
    else
        create_cast(mutter, NULL);
}

// A virtual monitor that only stood in for a missing one makes way when that is back.
static int on_monitors(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct mutter *mutter = data;
    bool has_begun = mutter->display.setup;
    if (has_begun && sd_bus_message_get_error(reply))
        return 0;
    if (!replied_well(mutter, "GetCurrentState", reply) ||
        !went_well(mutter, "GetCurrentState", monitors_read(reply, &mutter->display.monitors)))
        return 0;
    if (!has_begun) {
        begin(mutter);
    } else if (mutter->stands_in && mutter->display.monitors.has_real) {
        end(mutter, "a monitor is on again");
    } else {
        follow_display(mutter);
        display_tell(&mutter->display);
    }
    return 0;
}

static void get_monitors(struct mutter *mutter)
{
    went_well(
        mutter, "GetCurrentState",
        bus_call(mutter->setup.bus, &display_config, "GetCurrentState", on_monitors, mutter, ""));
}

// For a monitor that was there before the session.
static bool awaits_node(const struct mutter *mutter)
{
    for (int i = 0; i < mutter->cast_count; i++) {
        const struct cast *cast = &mutter->casts[i];
        if (cast->path[0] && !cast->target.width && !cast->target.id)
            return true;
    }
    return false;
}

// Mutter drops the stream of a monitor that moves or goes, and a RemoteDesktop session does not say
// so. The engine sees a node go, but nobody would see that one never comes.
static int on_monitors_changed(UNUSED sd_bus_message *signal, void *data,
                               UNUSED sd_bus_error *error)
{
    if (awaits_node(data))
        end(data, "the monitors have changed");
    else
        get_monitors(data);
    return 0;
}

static void *create(const struct session_setup *setup)
{
    struct mutter *mutter = NEW(struct mutter);
    mutter->setup = *setup;
    mutter->remote.bus = setup->bus;
    if (went_well(mutter, "AddMatch",
                  sd_bus_match_signal_async(setup->bus, NULL, display_config.name, NULL,
                                            display_config.interface, "MonitorsChanged",
                                            on_monitors_changed, NULL, mutter)))
        get_monitors(mutter);
    return mutter;
}

static void destroy(void *session)
{
    display_finish(&((struct mutter *)session)->display);
    free(session);
}

// Mutter 48 crashes if a virtual monitor is removed before it has finished with a resize.
static bool must_linger(const void *session)
{
    return display_is_resizing(&((const struct mutter *)session)->display);
}

static int on_further_started(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    replied_well(data, "Start", reply);
    return 0;
}

static int on_further_stream(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct cast *cast = data;
    struct mutter *mutter = cast->mutter;
    struct bus_object stream = {SCREEN_CAST, cast->path, SCREEN_CAST ".Stream"};
    if (bus_refusal(reply)) { // it has gone meanwhile
        log_warning("cannot capture monitor %s: %s", cast->target.monitor, bus_refusal(reply));
        cast->target.monitor[0] = '\0';
    } else if (went_well(mutter, "RecordMonitor", watch_cast(cast, reply))) {
        went_well(mutter, "Start",
                  bus_call(mutter->setup.bus, &stream, "Start", on_further_started, mutter, ""));
    }
    return 0;
}

static void open_monitor(void *session, const char *monitor)
{
    struct mutter *mutter = session;
    const struct cast *cast = find_cast(mutter, monitor);
    if (cast && cast->target.id)
        mutter->setup.events->ready(mutter->setup.data, &cast->target);
    else if (!cast && mutter->cast_count < MONITORS_MAX)
        went_well(mutter, "RecordMonitor", record(add_cast(mutter, monitor), on_further_stream));
}

static void point_at(void *session, const char *monitor)
{
    struct mutter *mutter = session;
    const struct cast *cast = find_cast(mutter, monitor);
    if (cast && mutter->attached)
        TEXT_COPY(mutter->attached->stream, cast->path);
    display_point_at(&mutter->display, monitor);
}

static void set_mode(void *session, UNUSED const char *monitor, const struct mode_request *mode)
{
    struct mutter *mutter = session;
    if (display_is_outgrown(&mutter->display, mode))
        mutter->setup.events->ended(mutter->setup.data, SESSION_OUTGROWN,
                                    "putting a monitor that can change in place of the fixed one");
    else
        display_request_mode(&mutter->display, mode);
}

const struct session_type mutter_session = {
    .name = "mutter",
    .bus_name = MUTTER_NAME,
    .title = "Mutter",
    .needs = NEEDS_MUTTER,
    .types_by_pasting = true,
    .create = create,
    .destroy = destroy,
    .must_linger = must_linger,
    .open_monitor = open_monitor,
    .point_at = point_at,
    .set_mode = set_mode,
};
