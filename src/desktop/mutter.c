// The steps, each begun by the reply to the one before: GetCurrentState, CreateSession,
// RecordMonitor or RecordVirtual, Start. Then the signal PipeWireStreamAdded names the node.
#include "desktop/mutter.h"

#include "base/text.h"
#include "desktop/monitors.h"

#define SCREEN_CAST "org.gnome.Mutter.ScreenCast"
#define DISPLAY_CONFIG "org.gnome.Mutter.DisplayConfig"

enum {
    CURSOR_HIDDEN = 0,
    CURSOR_METADATA = 2
};

struct mutter {
    sd_bus *bus;
    const struct config *config;
    const struct desktop_events *events;
    void *data;
    struct monitors monitors;
    const char *connector; // NULL: a virtual monitor
    char session[256];
};

// Reports a step that failed, and returns whether it went well.
static bool went_well(struct mutter *mutter, const char *step, int result)
{
    if (result < 0) {
        struct error reason;
        error_set(&reason, "waiting for Mutter: %s: %s", step, strerror(-result));
        mutter->events->waiting(mutter->data, reason.text);
    }
    return result >= 0;
}

static bool replied_well(struct mutter *mutter, const char *step, sd_bus_message *reply)
{
    const sd_bus_error *error = sd_bus_message_get_error(reply);
    if (!error)
        return true;
    struct error reason;
    if (sd_bus_error_has_names(error, SD_BUS_ERROR_SERVICE_UNKNOWN, SD_BUS_ERROR_NAME_HAS_NO_OWNER))
        error_set(&reason, "waiting for a desktop: Mutter is not on the session bus; "
                           "punktd-desktop starts a headless one");
    else if (strcmp(step, "RecordMonitor") == 0)
        error_set(&reason, "waiting for monitor %s: %s (those that are on: %s)", mutter->connector,
                  error->message, mutter->monitors.all[0] ? mutter->monitors.all : "none");
    else
        error_set(&reason, "waiting for Mutter: %s: %s", step, error->message);
    mutter->events->waiting(mutter->data, reason.text);
    return false;
}

static int on_stream_added(sd_bus_message *signal, void *data, UNUSED sd_bus_error *error)
{
    struct mutter *mutter = data;
    struct capture_target target = {0};
    if (!mutter->connector) {
        target.width = mutter->config->monitor_size.width;
        target.height = mutter->config->monitor_size.height;
    }
    if (went_well(mutter, "PipeWireStreamAdded", sd_bus_message_read(signal, "u", &target.id)))
        mutter->events->ready(mutter->data, &target);
    return 0;
}

static int on_closed(UNUSED sd_bus_message *signal, void *data, UNUSED sd_bus_error *error)
{
    struct mutter *mutter = data;
    mutter->events->waiting(mutter->data, "Mutter has ended the screen cast");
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
        result =
            sd_bus_match_signal_async(mutter->bus, NULL, SCREEN_CAST, stream, SCREEN_CAST ".Stream",
                                      "PipeWireStreamAdded", on_stream_added, NULL, mutter);
    if (result >= 0)
        result = sd_bus_call_method_async(mutter->bus, NULL, SCREEN_CAST, mutter->session,
                                          SCREEN_CAST ".Session", "Start", on_started, mutter, "");
    went_well(mutter, "Start", result);
    return 0;
}

static int record(struct mutter *mutter)
{
    uint32_t cursor = mutter->config->cursor ? CURSOR_METADATA : CURSOR_HIDDEN;
    if (mutter->connector)
        return sd_bus_call_method_async(mutter->bus, NULL, SCREEN_CAST, mutter->session,
                                        SCREEN_CAST ".Session", "RecordMonitor", on_stream, mutter,
                                        "sa{sv}", mutter->connector, 1, "cursor-mode", "u", cursor);
    return sd_bus_call_method_async(mutter->bus, NULL, SCREEN_CAST, mutter->session,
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
        sd_bus_match_signal_async(mutter->bus, NULL, SCREEN_CAST, session, SCREEN_CAST ".Session",
                                  "Closed", on_closed, NULL, mutter);
    went_well(mutter, "recording", result < 0 ? result : record(mutter));
    return 0;
}

static const char *choose_connector(const struct mutter *mutter)
{
    const char *choice = mutter->config->monitor;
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
              sd_bus_call_method_async(mutter->bus, NULL, SCREEN_CAST,
                                       "/org/gnome/Mutter/ScreenCast", SCREEN_CAST, "CreateSession",
                                       on_session, mutter, "a{sv}", 0));
    return 0;
}

// A Mutter that crashes says nothing itself.
static int on_owner_changed(sd_bus_message *signal, void *data, UNUSED sd_bus_error *error)
{
    struct mutter *mutter = data;
    const char *old_owner = "";
    if (sd_bus_message_read(signal, "ss", NULL, &old_owner) >= 0 && *old_owner)
        mutter->events->waiting(mutter->data, "Mutter has gone");
    return 0;
}

struct mutter *mutter_create(sd_bus *bus, const struct config *config,
                             const struct desktop_events *events, void *data)
{
    struct mutter *mutter = NEW(struct mutter);
    *mutter = (struct mutter){bus, config, events, .data = data};
    int result = sd_bus_add_match_async(bus, NULL,
                                        "type='signal',sender='org.freedesktop.DBus',"
                                        "member='NameOwnerChanged',arg0='" SCREEN_CAST "'",
                                        on_owner_changed, NULL, mutter);
    if (result >= 0)
        result =
            sd_bus_call_method_async(bus, NULL, DISPLAY_CONFIG, "/org/gnome/Mutter/DisplayConfig",
                                     DISPLAY_CONFIG, "GetCurrentState", on_monitors, mutter, "");
    went_well(mutter, "GetCurrentState", result);
    return mutter;
}

void mutter_destroy(struct mutter *mutter)
{
    free(mutter);
}
