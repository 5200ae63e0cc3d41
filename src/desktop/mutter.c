// A session of Mutter's own ScreenCast interface, which asks nobody for permission.
//
// The steps, each begun by the reply to the one before: GetCurrentState, CreateSession,
// RecordMonitor or RecordVirtual, Start. Then the signal PipeWireStreamAdded names the node.
#include <string.h>

#include "base/text.h"
#include "desktop/monitors.h"
#include "desktop/session.h"

#define SCREEN_CAST MUTTER_NAME
#define DISPLAY_CONFIG "org.gnome.Mutter.DisplayConfig"

enum {
    CURSOR_HIDDEN = 0,
    CURSOR_METADATA = 2
};

struct mutter {
    struct session_setup setup;
    struct monitors monitors;
    const char *connector; // NULL: a virtual monitor
    char session[256];
};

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
    const sd_bus_error *error = sd_bus_message_get_error(reply);
    if (!error)
        return true;
    struct error reason;
    if (strcmp(step, "RecordMonitor") == 0)
        error_set(&reason, "waiting for monitor %s: %s (those that are on: %s)", mutter->connector,
                  error->message, mutter->monitors.all[0] ? mutter->monitors.all : "none");
    else
        error_set(&reason, "waiting for Mutter: %s: %s", step, error->message);
    end(mutter, reason.text);
    return false;
}

static int on_stream_added(sd_bus_message *signal, void *data, UNUSED sd_bus_error *error)
{
    struct mutter *mutter = data;
    struct capture_target target = {0};
    if (!mutter->connector) {
        target.width = mutter->setup.config->monitor_size.width;
        target.height = mutter->setup.config->monitor_size.height;
    }
    if (went_well(mutter, "PipeWireStreamAdded", sd_bus_message_read(signal, "u", &target.id)))
        mutter->setup.events->ready(mutter->setup.data, &target);
    return 0;
}

static int on_closed(UNUSED sd_bus_message *signal, void *data, UNUSED sd_bus_error *error)
{
    end(data, "Mutter has ended the screen cast");
    return 0;
}

static int on_started(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    replied_well(data, "Start", reply);
    return 0;
}

static int on_stream(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct mutter *mutter = data;
    if (!replied_well(mutter, mutter->connector ? "RecordMonitor" : "RecordVirtual", reply))
        return 0;
    const char *stream = NULL;
    int result = sd_bus_message_read(reply, "o", &stream);
    if (result >= 0)
        result = sd_bus_match_signal_async(mutter->setup.bus, NULL, SCREEN_CAST, stream,
                                           SCREEN_CAST ".Stream", "PipeWireStreamAdded",
                                           on_stream_added, NULL, mutter);
    if (result >= 0)
        result = sd_bus_call_method_async(mutter->setup.bus, NULL, SCREEN_CAST, mutter->session,
                                          SCREEN_CAST ".Session", "Start", on_started, mutter, "");
    went_well(mutter, "Start", result);
    return 0;
}

static int record(struct mutter *mutter)
{
    uint32_t cursor = mutter->setup.config->cursor ? CURSOR_METADATA : CURSOR_HIDDEN;
    if (mutter->connector)
        return sd_bus_call_method_async(mutter->setup.bus, NULL, SCREEN_CAST, mutter->session,
                                        SCREEN_CAST ".Session", "RecordMonitor", on_stream, mutter,
                                        "sa{sv}", mutter->connector, 1, "cursor-mode", "u", cursor);
    return sd_bus_call_method_async(mutter->setup.bus, NULL, SCREEN_CAST, mutter->session,
                                    SCREEN_CAST ".Session", "RecordVirtual", on_stream, mutter,
                                    "a{sv}", 1, "cursor-mode", "u", cursor);
}

static int on_session(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct mutter *mutter = data;
    const char *session = NULL;
    if (!replied_well(mutter, "CreateSession", reply) ||
        !went_well(mutter, "CreateSession", sd_bus_message_read(reply, "o", &session)))
        return 0;
    TEXT_COPY(mutter->session, session);
    int result =
        sd_bus_match_signal_async(mutter->setup.bus, NULL, SCREEN_CAST, session,
                                  SCREEN_CAST ".Session", "Closed", on_closed, NULL, mutter);
    went_well(mutter, "recording", result < 0 ? result : record(mutter));
    return 0;
}

static const char *choose_connector(const struct mutter *mutter)
{
    const char *choice = mutter->setup.config->monitor;
    if (strcmp(choice, "auto") == 0)
        return mutter->monitors.primary[0] ? mutter->monitors.primary : NULL;
    return strcmp(choice, "virtual") == 0 ? NULL : choice;
}

static int on_monitors(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct mutter *mutter = data;
    if (!replied_well(mutter, "GetCurrentState", reply) ||
        !went_well(mutter, "GetCurrentState", monitors_read(reply, &mutter->monitors)))
        return 0;
    mutter->connector = choose_connector(mutter);
    went_well(mutter, "CreateSession",
              sd_bus_call_method_async(mutter->setup.bus, NULL, SCREEN_CAST,
                                       "/org/gnome/Mutter/ScreenCast", SCREEN_CAST, "CreateSession",
                                       on_session, mutter, "a{sv}", 0));
    return 0;
}

static void get_monitors(struct mutter *mutter, sd_bus_message_handler_t on_reply)
{
    went_well(mutter, "GetCurrentState",
              sd_bus_call_method_async(mutter->setup.bus, NULL, DISPLAY_CONFIG,
                                       "/org/gnome/Mutter/DisplayConfig", DISPLAY_CONFIG,
                                       "GetCurrentState", on_reply, mutter, ""));
}

static int on_monitors_again(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct monitors monitors;
    if (monitors_read(reply, &monitors) >= 0 && monitors.has_real)
        end(data, "a monitor is on again");
    return 0;
}

// A virtual monitor that only stood in for a missing one makes way when that is back.
static int on_monitors_changed(UNUSED sd_bus_message *signal, void *data,
                               UNUSED sd_bus_error *error)
{
    struct mutter *mutter = data;
    if (!mutter->monitors.has_real && strcmp(mutter->setup.config->monitor, "auto") == 0)
        get_monitors(mutter, on_monitors_again);
    return 0;
}

static void *create(const struct session_setup *setup)
{
    struct mutter *mutter = NEW(struct mutter);
    mutter->setup = *setup;
    if (went_well(mutter, "AddMatch",
                  sd_bus_match_signal_async(setup->bus, NULL, DISPLAY_CONFIG, NULL, DISPLAY_CONFIG,
                                            "MonitorsChanged", on_monitors_changed, NULL, mutter)))
        get_monitors(mutter, on_monitors);
    return mutter;
}

const struct session_type mutter_session = {"mutter", MUTTER_NAME, "Mutter", create,
                                            .destroy = free};
