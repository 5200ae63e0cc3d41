#include "desktop/survey.h"

#include <string.h>

#include "desktop/bus.h"
#include "desktop/session.h"

#define DISPLAY_VARIABLE "WAYLAND_DISPLAY"

static const struct bus_object bus_itself = {"org.freedesktop.DBus", "/org/freedesktop/DBus",
                                             "org.freedesktop.DBus"};
static const struct bus_object systemd = {"org.freedesktop.systemd1", "/org/freedesktop/systemd1",
                                          "org.freedesktop.DBus.Properties"};
static const struct bus_object screen_savers[] = {
    {"org.gnome.Shell.ScreenShield", "/org/gnome/ScreenSaver", "org.gnome.ScreenSaver"},
    {"org.freedesktop.ScreenSaver", "/org/freedesktop/ScreenSaver", "org.freedesktop.ScreenSaver"},
};

struct survey {
    const struct survey_events *events;
    void *data;
    sd_bus *bus;
    struct findings findings;
    int unanswered; // questions about the lock, which a look waits for
    bool look_waits;
};

// The variable outlives the compositor; its socket does not.
static bool is_display(const char *name)
{
    const char *runtime = getenv("XDG_RUNTIME_DIR");
    if (!name || !*name)
        return false;
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", name[0] == '/' || !runtime ? "" : runtime, name);
    return access(path, F_OK) == 0;
}

// A portal that is started before the desktop has told systemd about itself picks no back end, and
// stays so for every program of the session.
static int on_environment(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    static const char prefix[] = DISPLAY_VARIABLE "=";
    struct survey *survey = data;
    const char *variable = NULL;
    if (sd_bus_message_enter_container(reply, 'v', "as") > 0 &&
        sd_bus_message_enter_container(reply, 'a', "s") > 0) {
        while (sd_bus_message_read(reply, "s", &variable) > 0)
            survey->findings.portal |= strncmp(variable, prefix, strlen(prefix)) == 0 &&
                                       is_display(variable + strlen(prefix));
    }
    survey->events->found(survey->data, &survey->findings);
    return 0;
}

static int on_names(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct survey *survey = data;
    struct findings *findings = &survey->findings;
    *findings = (struct findings){.portal = is_display(getenv(DISPLAY_VARIABLE))};
    const char *name = NULL;
    if (sd_bus_message_enter_container(reply, 'a', "s") > 0) {
        while (sd_bus_message_read(reply, "s", &name) > 0) {
            findings->mutter |= strcmp(name, MUTTER_NAME) == 0;
            findings->portal |= strcmp(name, PORTAL_NAME) == 0;
        }
    }
    if (findings->portal || bus_call(survey->bus, &systemd, "Get", on_environment, survey, "ss",
                                     "org.freedesktop.systemd1.Manager", "Environment") < 0)
        survey->events->found(survey->data, findings);
    return 0;
}

void survey_look(struct survey *survey)
{
    survey->look_waits = survey->unanswered > 0;
    if (!survey->look_waits &&
        bus_call(survey->bus, &bus_itself, "ListNames", on_names, survey, "") < 0)
        survey->events->disconnected(survey->data);
}

static int on_lock(sd_bus_message *message, void *data, UNUSED sd_bus_error *error)
{
    struct survey *survey = data;
    int locked = 0;
    if (sd_bus_message_read(message, "b", &locked) > 0)
        survey->events->lock_changed(survey->data, locked);
    return 0;
}

static int on_first_lock(sd_bus_message *reply, void *data, sd_bus_error *error)
{
    struct survey *survey = data;
    on_lock(reply, survey, error);
    survey->unanswered--;
    if (survey->look_waits)
        survey_look(survey);
    return 0;
}

static int on_owner_changed(sd_bus_message *signal, void *data, UNUSED sd_bus_error *error)
{
    struct survey *survey = data;
    const char *name = NULL, *old_owner = NULL;
    if (sd_bus_message_read(signal, "ss", &name, &old_owner) < 0)
        return 0;
    if (strcmp(name, MUTTER_NAME) == 0 || strcmp(name, PORTAL_NAME) == 0 ||
        strncmp(name, PORTAL_BACK_END, strlen(PORTAL_BACK_END)) == 0)
        survey->events->name_changed(survey->data, name, *old_owner);
    for (size_t i = 0; i < ARRAY_SIZE(screen_savers); i++) {
        if (*old_owner && strcmp(name, screen_savers[i].name) == 0)
            survey->events->lock_changed(survey->data, false);
    }
    return 0;
}

static int on_disconnected(UNUSED sd_bus_message *message, void *data, UNUSED sd_bus_error *error)
{
    struct survey *survey = data;
    survey->events->disconnected(survey->data);
    return 0;
}

static int start_watching(struct survey *survey)
{
    sd_bus *bus = survey->bus;
    int result = sd_bus_match_signal_async(bus, NULL, "org.freedesktop.DBus.Local", NULL,
                                           "org.freedesktop.DBus.Local", "Disconnected",
                                           on_disconnected, NULL, survey);
    if (result >= 0)
        result = sd_bus_match_signal_async(bus, NULL, bus_itself.name, NULL, bus_itself.interface,
                                           "NameOwnerChanged", on_owner_changed, NULL, survey);
    for (size_t i = 0; i < ARRAY_SIZE(screen_savers) && result >= 0; i++) {
        result = sd_bus_match_signal_async(bus, NULL, NULL, NULL, screen_savers[i].interface,
                                           "ActiveChanged", on_lock, NULL, survey);
        if (result >= 0)
            result = bus_call(bus, &screen_savers[i], "GetActive", on_first_lock, survey, "");
        survey->unanswered++;
    }
    return result;
}

struct survey *survey_create(sd_event *loop, const char *folder, const struct survey_events *events,
                             void *data, struct error *error)
{
    struct survey *survey = NEW(struct survey);
    *survey = (struct survey){events, .data = data};
    int result = bus_connect(&survey->bus, loop, folder);
    if (result >= 0)
        result = start_watching(survey);
    if (result >= 0)
        return survey;
    error_set(error, "%s", strerror(-result));
    survey_destroy(survey);
    return NULL;
}

void survey_destroy(struct survey *survey)
{
    if (!survey)
        return;
    sd_bus_close_unref(survey->bus);
    free(survey);
}
