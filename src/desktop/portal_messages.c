#include "desktop/portal_messages.h"

#include <string.h>

#include "base/text.h"
#include "desktop/bus.h"

enum {
    SOURCE_MONITOR = 1,
    SOURCE_VIRTUAL = 4,
    CURSOR_HIDDEN = 1,
    CURSOR_EMBEDDED = 2,
    CURSOR_METADATA = 4,
    DEVICE_KEYBOARD = 1,
    DEVICE_POINTER = 2,
    PERSIST_UNTIL_REVOKED = 2,
    // The versions that brought restore tokens.
    SCREEN_CAST_PERSISTS = 4,
    REMOTE_DESKTOP_PERSISTS = 2,
};

const char *const portal_methods[] = {
    [STEP_CREATE_SESSION] = "CreateSession",
    [STEP_SELECT_DEVICES] = "SelectDevices",
    [STEP_SELECT_SOURCES] = "SelectSources",
    [STEP_START] = "Start",
};

// 0 when it is not there.
static uint32_t property(sd_bus_message *properties, const char *name)
{
    uint32_t value = 0;
    if (sd_bus_message_rewind(properties, true) >= 0 && bus_find_key(properties, name, "u"))
        sd_bus_message_read(properties, "u", &value);
    return value;
}

static uint32_t choose_cursor(uint32_t offered, bool shown)
{
    if (!shown)
        return offered & CURSOR_HIDDEN;
    return offered & CURSOR_METADATA ? CURSOR_METADATA : offered & CURSOR_EMBEDDED;
}

// The portal takes no connector's name: its dialog does the choosing.
static uint32_t wanted_sources(const char *monitor)
{
    if (strcmp(monitor, "auto") == 0)
        return SOURCE_MONITOR | SOURCE_VIRTUAL;
    return strcmp(monitor, "virtual") == 0 ? SOURCE_VIRTUAL : SOURCE_MONITOR;
}

bool portal_plan_screen_cast(struct portal_plan *plan, sd_bus_message *properties,
                             const struct config *config, struct error *error)
{
    uint32_t offered = property(properties, "AvailableSourceTypes");
    plan->sources = offered & wanted_sources(config->monitor);
    plan->cursor = choose_cursor(property(properties, "AvailableCursorModes"), config->cursor);
    plan->can_persist = property(properties, "version") >= SCREEN_CAST_PERSISTS;
    text_append(plan->purpose, sizeof plan->purpose, "monitor %s", config->monitor);
    if (!offered)
        return fail(error, "it cannot cast the screen: install the desktop's back end for it, "
                           "such as xdg-desktop-portal-kde, -wlr or -hyprland");
    return plan->sources ||
           fail(error, "it has nothing for monitor = %s: set monitor = auto", config->monitor);
}

// Input is worth having, but not at the price of a dialog at every start, nor of the choice of a
// monitor: KDE's RemoteDesktop offers none, and shares all of them as one picture.
void portal_plan_remote_desktop(struct portal_plan *plan, sd_bus_message *properties,
                                const struct config *config)
{
    if (property(properties, "version") < REMOTE_DESKTOP_PERSISTS ||
        wanted_sources(config->monitor) == SOURCE_MONITOR)
        return;
    plan->devices =
        property(properties, "AvailableDeviceTypes") & (DEVICE_KEYBOARD | DEVICE_POINTER);
    if (plan->devices) {
        plan->can_persist = true;
        text_append(plan->purpose, sizeof plan->purpose, ", with input");
    }
}

static int add_number(sd_bus_message *request, const char *key, uint32_t value)
{
    return value ? sd_bus_message_append(request, "{sv}", key, "u", value) : 0;
}

static int add_text(sd_bus_message *request, const char *key, const char *value)
{
    return *value ? sd_bus_message_append(request, "{sv}", key, "s", value) : 0;
}

static int add_options(const struct portal_plan *plan, enum portal_step step,
                       sd_bus_message *request)
{
    int result = add_text(request, "handle_token", portal_methods[step]);
    if (result >= 0 && step == STEP_CREATE_SESSION)
        result = add_text(request, "session_handle_token", "punktd");
    if (result >= 0 && step == STEP_SELECT_DEVICES)
        result = add_number(request, "types", plan->devices);
    if (result >= 0 && step == STEP_SELECT_SOURCES)
        result = add_number(request, "types", plan->sources);
    if (result >= 0 && step == STEP_SELECT_SOURCES)
        result = add_number(request, "cursor_mode", plan->cursor);

    // On a RemoteDesktop session, SelectSources refuses these two.
    bool persists =
        plan->can_persist && step == (plan->devices ? STEP_SELECT_DEVICES : STEP_SELECT_SOURCES);
    if (result >= 0 && persists)
        result = add_number(request, "persist_mode", PERSIST_UNTIL_REVOKED);
    if (result >= 0 && persists)
        result = add_text(request, "restore_token", plan->token);
    return result;
}

int portal_build_request(const struct portal_plan *plan, enum portal_step step, sd_bus *bus,
                         sd_bus_message **request)
{
    const char *interface =
        plan->devices && step != STEP_SELECT_SOURCES ? PORTAL_REMOTE_DESKTOP : PORTAL_SCREEN_CAST;
    int result = sd_bus_message_new_method_call(bus, request, PORTAL_NAME, PORTAL_PATH, interface,
                                                portal_methods[step]);
    if (result >= 0 && step != STEP_CREATE_SESSION)
        result = sd_bus_message_append(*request, "o", plan->session);
    if (result >= 0 && step == STEP_START)
        result = sd_bus_message_append(*request, "s", ""); // no parent window
    if (result >= 0)
        result = sd_bus_message_open_container(*request, 'a', "{sv}");
    if (result >= 0)
        result = add_options(plan, step, *request);
    return result < 0 ? result : sd_bus_message_close_container(*request);
}

static bool find_result(sd_bus_message *response, const char *key, const char *type)
{
    return sd_bus_message_rewind(response, true) >= 0 && sd_bus_message_skip(response, "u") >= 0 &&
           bus_find_key(response, key, type);
}

// The session's handle is an object path by intent, and a string by accident.
const char *portal_read_text(sd_bus_message *response, const char *key)
{
    const char *text = "";
    if (find_result(response, key, "s"))
        sd_bus_message_read(response, "s", &text);
    else if (find_result(response, key, "o"))
        sd_bus_message_read(response, "o", &text);
    return text;
}

bool portal_read_stream(sd_bus_message *response, uint32_t *node, bool *is_virtual)
{
    if (!find_result(response, "streams", "a(ua{sv})") ||
        sd_bus_message_enter_container(response, 'a', "(ua{sv})") <= 0 ||
        sd_bus_message_enter_container(response, 'r', "ua{sv}") <= 0 ||
        sd_bus_message_read(response, "u", node) <= 0)
        return false;
    uint32_t source = 0;
    if (bus_find_key(response, "source_type", "u"))
        sd_bus_message_read(response, "u", &source);
    *is_virtual = source == SOURCE_VIRTUAL;
    return true;
}
