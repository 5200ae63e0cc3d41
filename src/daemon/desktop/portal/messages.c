#include "daemon/desktop/portal/messages.h"

#include <errno.h>
#include <string.h>

#include "base/state.h"
#include "base/text.h"

// These end the purpose of a RemoteDesktop session's token.
#define WITH_INPUT ", with input"
#define WITH_CLIPBOARD ", with the clipboard"

enum {
    SOURCE_MONITOR = 1,
    SOURCE_VIRTUAL = 4,
    CURSOR_HIDDEN = 1,
    CURSOR_EMBEDDED = 2,
    CURSOR_METADATA = 4,
    DEVICE_KEYBOARD = 1,
    DEVICE_POINTER = 2,
    DEVICE_TOUCHSCREEN = 4,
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

void portal_plan_clipboard(struct portal_plan *plan, sd_bus_message *properties, bool wanted)
{
    plan->has_clipboard = wanted && property(properties, "version") > 0;
}

// Leaves `token` empty if there is none for this `purpose`.
static void load_token(const char *instance, const char *purpose, restore_token token)
{
    char path[PATH_MAX], stored_purpose[128];
    struct error none;
    FILE *file = state_path(instance, "token", path, &none) ? fopen(path, "re") : NULL;
    if (!file || fscanf(file, "%255[!-~]\n%127[^\n]", token, stored_purpose) != 2 ||
        strcmp(stored_purpose, purpose) != 0)
        token[0] = '\0';
    if (file)
        fclose(file);
}

bool portal_store_token(const char *instance, const char *purpose, const char *token,
                        struct error *error)
{
    char path[PATH_MAX], text[1024];
    if (!state_path(instance, "token", path, error))
        return false;
    if (!*token)
        return unlink(path) == 0 || errno == ENOENT ||
               fail(error, "%.600s: %s", path, strerror(errno));
    snprintf(text, sizeof text, "%s\n%s\n", token, purpose);
    return state_store(path, text, error);
}

static bool has_token(const struct portal_plan *plan, const char *instance, const char *addition)
{
    char purpose[sizeof plan->purpose];
    restore_token token;
    TEXT_COPY(purpose, plan->purpose);
    text_append(purpose, sizeof purpose, "%s", addition);
    load_token(instance, purpose, token);
    return token[0];
}

// Why no RemoteDesktop session is asked for, or NULL. KDE's offers no choice of monitor, and shares
// all as one picture. An old portal's cannot be remembered, and an unattended machine may depend on
// the permission that is.
static const char *reason_against_remote(const struct portal_plan *plan, uint32_t devices,
                                         bool persists, const struct config *config,
                                         const char *instance)
{
    if (!devices)
        return "this desktop's portal takes no input";
    if (wanted_sources(config->monitor) == SOURCE_MONITOR)
        return "through the portal, input needs monitor = auto or virtual";
    if (!persists && plan->can_persist && has_token(plan, instance, ""))
        return "this portal cannot remember a permission for input; after `punktd forget` it asks "
               "for one at every start";
    return NULL;
}

// A permission that includes input goes on being used where none is wanted: that spares a dialog.
void portal_plan_remote_desktop(struct portal_plan *plan, sd_bus_message *properties,
                                const struct session_setup *setup)
{
    const char *instance = setup->instance;
    bool persists = property(properties, "version") >= REMOTE_DESKTOP_PERSISTS;
    uint32_t devices = property(properties, "AvailableDeviceTypes") &
                       (DEVICE_KEYBOARD | DEVICE_POINTER | DEVICE_TOUCHSCREEN);
    bool wants_input = setup->wanted.input;
    const char *obstacle = reason_against_remote(plan, devices, persists, setup->config, instance);
    if (!obstacle && (wants_input || (persists && has_token(plan, instance, WITH_INPUT))))
        plan->devices = devices;
    plan->is_remote = plan->devices || (!obstacle && persists && plan->has_clipboard);
    plan->offers_no_input = !devices;
    plan->why_no_input = wants_input ? obstacle : NULL;
    if (plan->is_remote) {
        plan->can_persist = persists;
        text_append(plan->purpose, sizeof plan->purpose, "%s",
                    plan->devices ? WITH_INPUT : WITH_CLIPBOARD);
    }
    if (plan->can_persist)
        load_token(instance, plan->purpose, plan->token);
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
    // KDE's back end refuses a session with no device, so one for the clipboard names a pointer.
    if (result >= 0 && step == STEP_SELECT_DEVICES)
        result = add_number(request, "types", plan->devices ? plan->devices : DEVICE_POINTER);
    if (result >= 0 && step == STEP_SELECT_SOURCES)
        result = add_number(request, "types", plan->sources);
    if (result >= 0 && step == STEP_SELECT_SOURCES)
        result = add_number(request, "cursor_mode", plan->cursor);

    // On a RemoteDesktop session, SelectSources refuses these two.
    bool persists =
        plan->can_persist && step == (plan->is_remote ? STEP_SELECT_DEVICES : STEP_SELECT_SOURCES);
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
        plan->is_remote && step != STEP_SELECT_SOURCES ? PORTAL_REMOTE_DESKTOP : PORTAL_SCREEN_CAST;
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

// Goes to the properties of the first stream.
static bool find_stream(sd_bus_message *response, uint32_t *node)
{
    return find_result(response, "streams", "a(ua{sv})") &&
           sd_bus_message_enter_container(response, 'a', "(ua{sv})") > 0 &&
           sd_bus_message_enter_container(response, 'r', "ua{sv}") > 0 &&
           sd_bus_message_read(response, "u", node) > 0;
}

bool portal_read_grant(sd_bus_message *response, struct portal_grant *grant)
{
    uint32_t source = 0, devices = 0;
    int clipboard = false;
    const char *mapping_id = NULL;
    *grant = (struct portal_grant){0};
    if (!find_stream(response, &grant->node))
        return false;
    if (bus_find_key(response, "source_type", "u"))
        sd_bus_message_read(response, "u", &source);
    if (find_stream(response, &grant->node) && bus_find_key(response, "size", "(ii)"))
        sd_bus_message_read(response, "(ii)", &grant->size.width, &grant->size.height);
    if (find_stream(response, &grant->node) && bus_find_key(response, "mapping_id", "s") &&
        sd_bus_message_read(response, "s", &mapping_id) > 0)
        TEXT_COPY(grant->mapping_id, mapping_id);
    if (find_result(response, "devices", "u"))
        sd_bus_message_read(response, "u", &devices);
    if (find_result(response, "clipboard_enabled", "b"))
        sd_bus_message_read(response, "b", &clipboard);
    grant->is_virtual = source == SOURCE_VIRTUAL;
    grant->input = devices & (DEVICE_KEYBOARD | DEVICE_POINTER);
    grant->touch = devices & DEVICE_TOUCHSCREEN;
    grant->clipboard = clipboard;
    return true;
}
