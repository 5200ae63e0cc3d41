#include "desktop/desktop.h"

#include "base/text.h"
#include "base/timer.h"
#include "desktop/mutter.h"

#define RETRY_DELAY (500 * MILLISECOND)

struct desktop {
    sd_event *loop;
    const struct config *config;
    const struct desktop_events *events;
    void *data;
    struct timer attempt;

    // Each attempt has a connection of its own: closing it ends whatever was made through it.
    sd_bus *bus;
    struct mutter *mutter;
    bool over; // this attempt has failed
};

static void hang_up(struct desktop *desktop)
{
    mutter_destroy(desktop->mutter);
    desktop->mutter = NULL;
    desktop->bus = sd_bus_close_unref(desktop->bus);
}

void desktop_retry(struct desktop *desktop)
{
    desktop->over = true;
    timer_start(&desktop->attempt, RETRY_DELAY);
}

static void on_ready(void *data, const struct capture_target *target)
{
    struct desktop *desktop = data;
    if (!desktop->over)
        desktop->events->ready(desktop->data, target);
}

static void on_waiting(void *data, const char *reason)
{
    struct desktop *desktop = data;
    if (desktop->over)
        return;
    desktop_retry(desktop);
    desktop->events->waiting(desktop->data, reason);
}

static int on_disconnected(UNUSED sd_bus_message *message, void *data, UNUSED sd_bus_error *error)
{
    on_waiting(data, "the session bus has gone");
    return 0;
}

static int connect_bus(struct desktop *desktop)
{
    int result = sd_bus_open_user(&desktop->bus);
    if (result >= 0)
        result = sd_bus_attach_event(desktop->bus, desktop->loop, SD_EVENT_PRIORITY_NORMAL);
    if (result >= 0)
        result = sd_bus_match_signal_async(desktop->bus, NULL, "org.freedesktop.DBus.Local", NULL,
                                           "org.freedesktop.DBus.Local", "Disconnected",
                                           on_disconnected, NULL, desktop);
    return result;
}

static void attempt(void *data)
{
    static const struct desktop_events session_events = {on_ready, on_waiting};
    struct desktop *desktop = data;
    hang_up(desktop);
    desktop->over = false;
    if (strcmp(desktop->config->source, "pipewire") == 0) {
        struct capture_target target = {0};
        TEXT_COPY(target.name, desktop->config->node);
        on_ready(desktop, &target);
        return;
    }

    int result = connect_bus(desktop);
    if (result >= 0) {
        desktop->mutter = mutter_create(desktop->bus, desktop->config, &session_events, desktop);
        return;
    }
    struct error reason;
    error_set(&reason,
              "waiting for a desktop: no session bus (%s); punktd-desktop starts a headless one",
              strerror(-result));
    on_waiting(desktop, reason.text);
}

struct desktop *desktop_create(sd_event *loop, const struct config *config,
                               const struct desktop_events *events, void *data)
{
    struct desktop *desktop = NEW(struct desktop);
    *desktop = (struct desktop){loop, config, events, .data = data};
    timer_init(&desktop->attempt, loop, attempt, desktop);
    timer_start(&desktop->attempt, 0);
    return desktop;
}

void desktop_destroy(struct desktop *desktop)
{
    if (!desktop)
        return;
    hang_up(desktop);
    timer_finish(&desktop->attempt);
    free(desktop);
}
