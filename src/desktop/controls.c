#include "desktop/controls.h"

#include <math.h>

#include "base/timer.h"
#include "desktop/clipboard.h"
#include "desktop/injector.h"
#include "picture/view.h"

enum {
    MUTTER_WINDOW = 32,
    PORTAL_WINDOW = 1 // it handles each call on a thread of its own, so two could change places
};

struct controls {
    const struct config *config;
    const struct desktop_listener *listener;
    void *data;
    bool watched;
    struct timer announcement;
    struct desktop_abilities announced;

    // Of the session.
    bool live, resizable;
    struct size area;
    struct remote remote;
    struct call_queue *queue;
    struct injector *injector;
    struct clipboard *clipboard;
};

struct desktop_abilities controls_wanted(const struct config *config)
{
    bool has_viewers = config->listen.host[0];
    return (struct desktop_abilities){.input = has_viewers && config->input,
                                      .clipboard = has_viewers && config->clipboard};
}

static struct desktop_abilities abilities_of(const struct controls *controls)
{
    if (!controls->live)
        return (struct desktop_abilities){0};
    return (struct desktop_abilities){controls->injector, controls->clipboard, controls->resizable};
}

static void announce(void *data)
{
    struct controls *controls = data;
    struct desktop_abilities before = controls->announced;
    controls->announced = abilities_of(controls);
    if (controls->listener && memcmp(&before, &controls->announced, sizeof before) != 0)
        controls->listener->abilities_changed(controls->data);
}

// From the loop, as the listener may be the one who has caused the change.
static void announce_soon(struct controls *controls)
{
    timer_start(&controls->announcement, 0);
}

struct controls *controls_create(sd_event *loop, const struct config *config)
{
    struct controls *controls = NEW(struct controls);
    controls->config = config;
    timer_init(&controls->announcement, loop, announce, controls);
    return controls;
}

void controls_destroy(struct controls *controls)
{
    timer_finish(&controls->announcement);
    free(controls);
}

void controls_attach(struct controls *controls, const struct remote *remote)
{
    controls->remote = *remote;
    controls->queue = call_queue_create(remote->is_portal ? PORTAL_WINDOW : MUTTER_WINDOW);
}

void controls_grant_input(struct controls *controls)
{
    if (controls->queue && !controls->injector && controls_wanted(controls->config).input)
        controls->injector = injector_create(&controls->remote, controls->queue);
    announce_soon(controls);
}

static bool is_watched(void *data)
{
    struct controls *controls = data;
    return controls->live && controls->watched && controls->listener;
}

static void on_copied(void *data, const json_t *text)
{
    struct controls *controls = data;
    if (is_watched(controls))
        controls->listener->copied(controls->data, json_string_value(text),
                                   json_string_length(text));
}

void controls_grant_clipboard(struct controls *controls)
{
    static const struct clipboard_events events = {is_watched, on_copied};
    if (controls->queue && !controls->clipboard && controls_wanted(controls->config).clipboard)
        controls->clipboard =
            clipboard_create(&controls->remote, controls->queue, &events, controls);
    announce_soon(controls);
}

void controls_grant_resize(struct controls *controls)
{
    controls->resizable = true;
    announce_soon(controls);
}

void controls_set_area(struct controls *controls, struct size area)
{
    controls->area = area;
}

void controls_set_live(struct controls *controls, bool live)
{
    controls->live = live;
    announce_soon(controls);
}

// Mutter lets go by itself. A portal's back end need not, and the portal drops the calls of a
// connection that has closed.
bool controls_let_go(struct controls *controls)
{
    if (!controls->injector || !controls->remote.is_portal)
        return true;
    injector_release_all(controls->injector);
    return !call_queue_is_draining(controls->queue);
}

void controls_detach(struct controls *controls)
{
    clipboard_destroy(controls->clipboard);
    injector_destroy(controls->injector);
    call_queue_destroy(controls->queue);
    controls->clipboard = NULL;
    controls->injector = NULL;
    controls->queue = NULL;
    controls->resizable = false;
    controls->area = (struct size){0};
}

void desktop_listen(struct desktop *desktop, const struct desktop_listener *listener, void *data)
{
    struct controls *controls = desktop_controls(desktop);
    controls->listener = listener;
    controls->data = data;
}

struct desktop_abilities desktop_abilities(const struct desktop *desktop)
{
    return abilities_of(desktop_controls(desktop));
}

// Along one axis, on which the desktop takes `shown` of the stream's `whole`, from `start` on. The
// far edge itself belongs to the next monitor.
static double locate(double fraction, int whole, int start, int shown, int area)
{
    return fmin(fmax((fraction * whole - start) / shown * area, 0), area - 0.125);
}

static void point(struct controls *controls, double x, double y)
{
    struct size area = controls->area, stream = controls->config->size;
    if (min_int(area.width, area.height) < 2 || max_int(area.width, area.height) > INT16_MAX)
        return;
    struct frame frame = {.crop = {0, 0, area.width, area.height}};
    struct view view = view_of(&frame, stream.width, stream.height);
    struct input_event event = {
        .kind = INPUT_POINTER_TO,
        .x = locate(x, view.width, view.content.x, view.content.width, area.width),
        .y = locate(y, view.height, view.content.y, view.content.height, area.height),
    };
    injector_send(controls->injector, &event);
}

void desktop_send_input(struct desktop *desktop, const struct input_event *event)
{
    struct controls *controls = desktop_controls(desktop);
    if (!abilities_of(controls).input)
        return;
    if (event->kind == INPUT_POINTER_TO)
        point(controls, event->x, event->y);
    else
        injector_send(controls->injector, event);
}

void desktop_watch_clipboard(struct desktop *desktop, bool watched)
{
    desktop_controls(desktop)->watched = watched;
}

bool desktop_set_clipboard(struct desktop *desktop, const char *text, size_t size)
{
    struct controls *controls = desktop_controls(desktop);
    json_t *checked = clipboard_text(text, size);
    if (!checked)
        return false;
    if (abilities_of(controls).clipboard)
        clipboard_offer(controls->clipboard, checked);
    json_decref(checked);
    return true;
}
