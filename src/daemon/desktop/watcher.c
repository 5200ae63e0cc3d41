#include "daemon/desktop/watcher.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "daemon/desktop/bus.h"
#include "daemon/desktop/cast_watch.h"
#include "daemon/input/console.h"

// How long before the news of a session's end its cause may show.
#define CAUSE_LEAD (2 * SECOND)

static const struct bus_object systemd = {"org.freedesktop.systemd1", "/org/freedesktop/systemd1",
                                          BUS_PROPERTIES};
static const struct bus_object screen_savers[] = {
    {"org.gnome.Shell.ScreenShield", "/org/gnome/ScreenSaver", "org.gnome.ScreenSaver"},
    {"org.freedesktop.ScreenSaver", "/org/freedesktop/ScreenSaver", "org.freedesktop.ScreenSaver"},
};

struct watcher {
    const struct watcher_events *events;
    void *data;
    const char *folder;
    sd_bus *bus;
    struct desktop_signs signs;
    struct login_desktop login;
    int unanswered; // questions about the lock, which a look waits for
    bool look_waits;
    int connected_monitors, enabled_monitors;

    // Of the session.
    bool is_virtual;
    bool had_enabled_monitor; // some drivers never say that one is
    struct cast_watch *cast;
    int64_t last_disruption;
};

// A portal that is started before the desktop has told systemd about itself picks no back end, and
// stays so for every program of the session.
static int on_environment(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct watcher *watcher = data;
    const char *variable = NULL;
    watcher->login.address = (struct display_address){0};
    if (sd_bus_message_enter_container(reply, 'v', "as") > 0 &&
        sd_bus_message_enter_container(reply, 'a', "s") > 0) {
        while (sd_bus_message_read(reply, "s", &variable) > 0)
            finder_note_variable(&watcher->login.address, variable);
    }
    watcher->signs.address = finder_address_beside(&watcher->login);
    watcher->signs.portal |= watcher->signs.address.wayland[0] != '\0';
    watcher->events->found(watcher->data, &watcher->signs);
    return 0;
}

static int on_names(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct watcher *watcher = data;
    struct desktop_signs *signs = &watcher->signs;
    *signs = (struct desktop_signs){.address = finder_address(watcher->folder)};
    signs->portal = signs->address.wayland[0];
    const char *name = NULL;
    if (sd_bus_message_enter_container(reply, 'a', "s") > 0) {
        while (sd_bus_message_read(reply, "s", &name) > 0) {
            signs->mutter |= strcmp(name, MUTTER_NAME) == 0;
            signs->mutter_takes_input |= strcmp(name, MUTTER_REMOTE_DESKTOP) == 0;
            signs->portal |= strcmp(name, PORTAL_NAME) == 0;
        }
    }
    // A service that started before the desktop has none of its variables.
    if (watcher->folder[0] || bus_call(watcher->bus, &systemd, "Get", on_environment, watcher, "ss",
                                       "org.freedesktop.systemd1.Manager", "Environment") < 0)
        watcher->events->found(watcher->data, signs);
    return 0;
}

void watcher_look(struct watcher *watcher)
{
    watcher->look_waits = watcher->unanswered > 0;
    if (!watcher->look_waits &&
        bus_call(watcher->bus, &bus_itself, "ListNames", on_names, watcher, "") < 0)
        watcher->events->disconnected(watcher->data);
}

static int on_lock(sd_bus_message *message, void *data, UNUSED sd_bus_error *error)
{
    struct watcher *watcher = data;
    int locked = 0;
    if (sd_bus_message_read(message, "b", &locked) > 0)
        watcher->events->lock_changed(watcher->data, locked);
    if (locked)
        watcher->last_disruption = clock_now();
    return 0;
}

static int on_first_lock(sd_bus_message *reply, void *data, sd_bus_error *error)
{
    struct watcher *watcher = data;
    on_lock(reply, watcher, error);
    watcher->unanswered--;
    if (watcher->look_waits)
        watcher_look(watcher);
    return 0;
}

static int on_owner_changed(sd_bus_message *signal, void *data, UNUSED sd_bus_error *error)
{
    struct watcher *watcher = data;
    const char *name = NULL, *old_owner = NULL;
    if (sd_bus_message_read(signal, "ss", &name, &old_owner) < 0)
        return 0;
    bool matters = strcmp(name, MUTTER_NAME) == 0 || strcmp(name, PORTAL_NAME) == 0 ||
                   strncmp(name, PORTAL_BACK_END, strlen(PORTAL_BACK_END)) == 0;
    if (matters && *old_owner) {
        watcher->last_disruption = clock_now();
        watcher->events->name_gone(watcher->data, name);
    } else if (matters) {
        watcher->events->name_new(watcher->data, name);
    }
    for (size_t i = 0; i < ARRAY_SIZE(screen_savers); i++) {
        if (*old_owner && strcmp(name, screen_savers[i].name) == 0)
            watcher->events->lock_changed(watcher->data, false);
    }
    return 0;
}

// A virtual monitor goes because its session has ended, not the other way round.
static int on_monitors_changed(UNUSED sd_bus_message *signal, void *data,
                               UNUSED sd_bus_error *error)
{
    struct watcher *watcher = data;
    if (!watcher->is_virtual)
        watcher->last_disruption = clock_now();
    return 0;
}

// An output that the compositor has turned off is still connected, but no longer enabled.
bool watcher_check_connectors(struct watcher *watcher)
{
    int connected = console_connected_monitors();
    int enabled = console_monitors();
    if (connected != watcher->connected_monitors || enabled != watcher->enabled_monitors)
        watcher->last_disruption = clock_now();
    watcher->connected_monitors = connected;
    watcher->enabled_monitors = enabled;
    return connected > 0 && (enabled > 0 || !watcher->had_enabled_monitor);
}

bool watcher_begin_session(struct watcher *watcher, const struct capture_target *target)
{
    cast_watch_destroy(watcher->cast);
    watcher->cast = cast_watch_create(sd_bus_get_event(watcher->bus), target->id);
    watcher->is_virtual = target->width != 0;
    watcher_check_connectors(watcher);
    watcher->had_enabled_monitor = watcher->enabled_monitors > 0;
    watcher->last_disruption = 0;
    return !watcher->is_virtual && watcher->connected_monitors > 0;
}

bool watcher_saw_disruption(struct watcher *watcher, int64_t time)
{
    watcher_check_connectors(watcher);
    return cast_watch_saw_failure(watcher->cast, time - CAUSE_LEAD) ||
           (watcher->last_disruption && watcher->last_disruption > time - CAUSE_LEAD);
}

static int on_disconnected(UNUSED sd_bus_message *message, void *data, UNUSED sd_bus_error *error)
{
    struct watcher *watcher = data;
    watcher->events->disconnected(watcher->data);
    return 0;
}

static int start_watching(struct watcher *watcher)
{
    sd_bus *bus = watcher->bus;
    int result = sd_bus_match_signal_async(bus, NULL, "org.freedesktop.DBus.Local", NULL,
                                           "org.freedesktop.DBus.Local", "Disconnected",
                                           on_disconnected, NULL, watcher);
    if (result >= 0)
        result = sd_bus_match_signal_async(bus, NULL, bus_itself.name, NULL, bus_itself.interface,
                                           "NameOwnerChanged", on_owner_changed, NULL, watcher);
    if (result >= 0)
        result =
            sd_bus_match_signal_async(bus, NULL, MUTTER_DISPLAY_CONFIG, NULL, MUTTER_DISPLAY_CONFIG,
                                      "MonitorsChanged", on_monitors_changed, NULL, watcher);
    for (size_t i = 0; i < ARRAY_SIZE(screen_savers) && result >= 0; i++) {
        result = sd_bus_match_signal_async(bus, NULL, NULL, NULL, screen_savers[i].interface,
                                           "ActiveChanged", on_lock, NULL, watcher);
        if (result >= 0)
            result = bus_call(bus, &screen_savers[i], "GetActive", on_first_lock, watcher, "");
        watcher->unanswered++;
    }
    return result;
}

struct watcher *watcher_create(sd_event *loop, const char *folder,
                               const struct watcher_events *events, void *data, struct error *error)
{
    struct watcher *watcher = NEW(struct watcher);
    *watcher = (struct watcher){.events = events, .data = data, .folder = folder};
    int result = bus_connect(&watcher->bus, loop, folder);
    if (result >= 0)
        result = start_watching(watcher);
    if (result >= 0)
        return watcher;
    error_set(error, "%s", strerror(-result));
    watcher_destroy(watcher);
    return NULL;
}

void watcher_destroy(struct watcher *watcher)
{
    if (!watcher)
        return;
    sd_bus_close_unref(watcher->bus);
    cast_watch_destroy(watcher->cast);
    free(watcher);
}
