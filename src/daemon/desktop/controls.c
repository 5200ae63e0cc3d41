#include "daemon/desktop/controls.h"

#include <limits.h>

#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "daemon/desktop/clipboard/clipboard.h"
#include "daemon/desktop/remote/clipboard.h"
#include "daemon/desktop/remote/injector.h"
#include "daemon/desktop/typing/typist.h"
#include "daemon/input/uinput_injector.h"

struct controls {
    sd_event *loop;
    struct seat *seat;
    struct typist *typist;
    const struct controls_listener *listener;
    void *data;
    bool watched;
    struct timer notification;
    struct desktop_abilities notified;
    int64_t marks[8 * CLIENTS_MAX]; // by the clients' numbers, which wrap around in it

    // Of the session.
    struct desktop_abilities wanted;
    bool is_headless, live, resizable;
    struct remote remote; // it has no bus until one is attached
    char wayland[PATH_MAX];
    struct size area;
    struct injector *injector, *pen;
    struct injector *in_use; // by the typist
    struct clipboard *clipboard;
};

struct desktop_abilities controls_abilities(const struct controls *controls)
{
    return (struct desktop_abilities){.input = controls->live && controls->injector,
                                      .clipboard = controls->live && controls->clipboard,
                                      .resize = controls->live && controls->resizable};
}

static void notify(void *data)
{
    struct controls *controls = data;
    struct desktop_abilities before = controls->notified;
    controls->notified = controls_abilities(controls);
    if (controls->listener && memcmp(&before, &controls->notified, sizeof before) != 0)
        controls->listener->abilities_changed(controls->data);
}

// The listener is told from the loop, as it may be the one who has caused the change.
static void update(struct controls *controls)
{
    struct injector *injector = controls->live ? controls->injector : NULL;
    if (injector != controls->in_use) {
        seat_set_injector(controls->seat, NULL);
        typist_set_injector(controls->typist, injector, controls->wayland);
        seat_set_injector(controls->seat, injector ? typist_injector(controls->typist) : NULL);
        controls->in_use = injector;
    }
    if (controls->clipboard)
        clipboard_watch(controls->clipboard, controls->watched);
    seat_set_spare_injector(controls->seat, controls->live ? controls->pen : NULL);
    timer_start(&controls->notification, 0);
}

void controls_listen(struct controls *controls, const struct controls_listener *listener,
                     void *data)
{
    controls->listener = listener;
    controls->data = data;
}

struct seat *controls_seat(const struct controls *controls)
{
    return controls->seat;
}

void controls_watch_clipboard(struct controls *controls, bool watched)
{
    controls->watched = watched;
    if (controls->clipboard)
        clipboard_watch(controls->clipboard, watched);
}

struct clip *controls_clipboard(const struct controls *controls)
{
    return controls->clipboard ? clipboard_current(controls->clipboard) : NULL;
}

struct clipboard_task {
    struct typist_task base;
    struct controls *controls;
    unsigned client;
    struct clip *clip; // NULL for a mark
    enum replaces replaces;
};

static void run_task(struct typist_task *base)
{
    struct clipboard_task *task = (struct clipboard_task *)base;
    struct controls *controls = task->controls;
    int64_t *mark = &controls->marks[task->client % ARRAY_SIZE(controls->marks)];
    const int64_t newest_replaced[] = {
        [REPLACES_ALL] = INT64_MAX, [REPLACES_OLDER] = *mark, [REPLACES_NO_COPY] = 0};
    if (!task->clip) {
        *mark = clock_now();
    } else if (controls_abilities(controls).clipboard &&
               clipboard_copied_at(controls->clipboard) <= newest_replaced[task->replaces]) {
        clipboard_offer(controls->clipboard, task->clip);
        if (controls->listener)
            controls->listener->pasted(controls->data, task->client);
    }
    clip_unref(task->clip);
    free(task);
}

void controls_set_clipboard(struct controls *controls, unsigned client, struct clip *clip,
                            enum replaces replaces)
{
    struct clipboard_task *task = NEW(struct clipboard_task);
    *task = (struct clipboard_task){{.run = run_task}, controls, client, clip_ref(clip), replaces};
    typist_add_task(controls->typist, &task->base, clip ? clip->size : 0);
}

void controls_mark_clipboard(struct controls *controls, unsigned client)
{
    controls_set_clipboard(controls, client, NULL, REPLACES_ALL);
}

struct remote *controls_attach(struct controls *controls, const struct remote *remote)
{
    controls->remote = *remote;
    controls->remote.monitor.area = controls->area;
    return &controls->remote;
}

// Nothing from the kernel's devices reaches a private desktop: it would go to whoever sits at the
// machine.
static struct injector *use_uinput(struct controls *controls, enum uinput_devices devices,
                                   struct error *error)
{
    if (!controls->is_headless)
        return uinput_injector_create(devices, &controls->area, error);
    error_set(error, "it is headless");
    return NULL;
}

static void destroy_injector(struct injector *injector)
{
    if (injector)
        injector->type->destroy(injector);
}

void controls_take_injector(struct controls *controls, struct injector *injector)
{
    struct error error;
    if (!controls->wanted.input) {
        destroy_injector(injector);
        return;
    }
    struct injector *before = controls->injector;
    controls->injector = injector;
    if (injector && !controls->pen) {
        controls->pen = use_uinput(controls, UINPUT_PEN, &error);
        if (!controls->pen)
            log_debug("a pen only moves the pointer: %s", error.text);
    }
    update(controls);
    destroy_injector(before);
}

void controls_grant_input(struct controls *controls)
{
    if (controls->remote.bus && !controls->injector && controls->wanted.input)
        controls_take_injector(controls, dbus_injector_create(&controls->remote));
}

void controls_lack_input(struct controls *controls, const char *reason)
{
    struct error error;
    if (controls->injector || !controls->wanted.input)
        return;
    controls->injector = use_uinput(controls, UINPUT_ALL, &error);
    if (controls->injector)
        log_info("input goes through uinput: %s", reason);
    else
        log_info("viewers can only watch: %s, and %s", reason, error.text);
    update(controls);
}

static void on_copied(void *data, struct clip *clip, const char *failure)
{
    struct controls *controls = data;
    if (controls->live && controls->watched && controls->listener)
        controls->listener->copied(controls->data, clip, failure);
}

void controls_take_clipboard(struct controls *controls, struct clipboard_backend *backend)
{
    static const struct clipboard_events events = {on_copied};
    typist_set_clipboard(controls->typist, NULL);
    clipboard_destroy(controls->clipboard);
    controls->clipboard = NULL;
    if (backend && controls->wanted.clipboard)
        controls->clipboard = clipboard_create(controls->loop, backend, &events, controls);
    else if (backend)
        backend->type->destroy(backend);
    typist_set_clipboard(controls->typist, controls->clipboard);
    update(controls);
}

void controls_grant_clipboard(struct controls *controls)
{
    if (!controls->remote.bus || controls->clipboard || !controls->wanted.clipboard)
        return;
    struct clipboard_backend *backend = dbus_clipboard_create(&controls->remote);
    controls_take_clipboard(controls, backend);
    if (!controls->remote.is_portal) // Mutter will say so if it is not empty
        clipboard_changed(backend, NULL, false);
}

void controls_grant_resize(struct controls *controls)
{
    controls->resizable = true;
    update(controls);
}

void controls_set_area(struct controls *controls, struct size area)
{
    controls->area = controls->remote.monitor.area = area;
    seat_set_area(controls->seat, area);
}

struct controls *controls_create(sd_event *loop)
{
    struct controls *controls = NEW(struct controls);
    controls->loop = loop;
    controls->seat = seat_create(loop);
    controls->typist = typist_create(loop);
    timer_init(&controls->notification, loop, notify, controls);
    return controls;
}

void controls_begin_session(struct controls *controls, struct desktop_abilities wanted,
                            bool is_headless)
{
    controls->is_headless = is_headless;
    controls->wanted = wanted;
}

void controls_set_headless(struct controls *controls)
{
    controls->is_headless = true;
}

void controls_set_wayland(struct controls *controls, const char *path)
{
    TEXT_COPY(controls->wayland, path);
}

void controls_set_live(struct controls *controls, bool live)
{
    controls->live = live;
    update(controls);
}

// Mutter releases by itself. A portal's back end need not, and the portal drops the calls of a
// connection that has closed.
bool controls_is_draining(struct controls *controls)
{
    return controls->remote.is_portal && remote_is_draining(&controls->remote);
}

void controls_end_session(struct controls *controls)
{
    controls_set_live(controls, false);
    typist_set_clipboard(controls->typist, NULL);
    clipboard_destroy(controls->clipboard);
    destroy_injector(controls->injector);
    destroy_injector(controls->pen);
    remote_finish(&controls->remote);
    controls->clipboard = NULL;
    controls->injector = controls->pen = NULL;
    controls->resizable = false;
    controls_set_area(controls, (struct size){0});
}

void controls_destroy(struct controls *controls)
{
    timer_finish(&controls->notification);
    seat_destroy(controls->seat);
    typist_destroy(controls->typist);
    free(controls);
}
