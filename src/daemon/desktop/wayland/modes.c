#include "daemon/desktop/wayland/modes.h"

#include <math.h>
#include <output-management-protocol.h>

#include "base/log.h"
#include "base/text.h"

// A monitor, on or off.
struct head {
    struct zwlr_output_head_v1 *proxy;
    struct wl_array modes; // their proxies
    monitor_name name;
    bool is_enabled;
    struct wl_list link;
};

struct request {
    monitor_name monitor; // empty: the place is free
    struct mode_request mode;
};

struct modes {
    struct wayland_display *display;
    struct zwlr_output_manager_v1 *manager;
    struct wl_list heads;
    uint32_t serial;
    bool is_current; // the heads are described, as of `serial`

    struct request requests[MONITORS_MAX];
    struct zwlr_output_configuration_v1 *change;
    struct wl_callback *settling;
    struct request changing;
    uint32_t change_serial;
};

struct setting {
    struct size pixels; // not upright
    int millihertz;
    double scale;     // 0: as it is
    struct size area; // in the desktop's coordinates
};

static void apply_next(struct modes *modes);

// The parts of `older` that `newer` leaves open are kept.
static struct mode_request merge(struct mode_request older, const struct mode_request *newer)
{
    return (struct mode_request){newer->size.width ? newer->size : older.size,
                                 newer->scale > 0 ? newer->scale : older.scale,
                                 newer->rate.numerator ? newer->rate : older.rate};
}

static struct request *place_for(struct modes *modes, const char *monitor)
{
    struct request *place = modes->requests;
    for (struct request *other = place; other < modes->requests + MONITORS_MAX; other++) {
        if (strcmp(other->monitor, monitor) == 0)
            return other;
        if (!other->monitor[0])
            place = other;
    }
    *place = (struct request){0};
    TEXT_COPY(place->monitor, monitor);
    return place;
}

static void on_settled(void *data, struct wl_callback *callback, UNUSED uint32_t serial)
{
    struct modes *modes = data;
    wl_callback_destroy(callback);
    zwlr_output_configuration_v1_destroy(modes->change);
    modes->settling = NULL;
    modes->change = NULL;
    apply_next(modes);
}

// The monitors' new state may come after the answer.
static void end_change(void *data, UNUSED struct zwlr_output_configuration_v1 *change)
{
    static const struct wl_callback_listener listener = {on_settled};
    struct modes *modes = data;
    if (modes->settling)
        return;
    modes->settling = wl_display_sync(modes->display->proxy);
    wl_callback_add_listener(modes->settling, &listener, modes);
}

static void on_failed(void *data, struct zwlr_output_configuration_v1 *change)
{
    const struct request *request = &((struct modes *)data)->changing;
    log_warning("the compositor refuses another size, scale or rate for %s", request->monitor);
    end_change(data, change);
}

// The monitors had changed meanwhile, so it is tried again once their new state has come.
static void on_cancelled(void *data, struct zwlr_output_configuration_v1 *change)
{
    struct modes *modes = data;
    struct request *request = place_for(modes, modes->changing.monitor);
    request->mode = merge(modes->changing.mode, &request->mode);
    modes->is_current = modes->serial != modes->change_serial;
    end_change(modes, change);
}

static struct setting setting_for(const struct mode_request *mode,
                                  const struct wayland_output *output)
{
    struct rect upright = wayland_output_upright(output);
    struct size size = mode->size.width ? mode->size : (struct size){upright.width, upright.height};
    bool is_turned = output->transform & WL_OUTPUT_TRANSFORM_90;
    // Quarters are exact in the protocols' fractions.
    double scale = mode->scale > 0 ? round(4 * fmax(mode->scale, 1)) / 4
                                   : (double)upright.width / output->place.width;
    return (struct setting){.pixels = is_turned ? (struct size){size.height, size.width} : size,
                            .millihertz = mode->rate.numerator
                                              ? (int)lround(1000 * fraction_value(mode->rate))
                                              : output->millihertz,
                            .scale = mode->scale > 0 ? scale : 0,
                            .area = {(int)(size.width / scale), (int)(size.height / scale)}};
}

static bool is_in_effect(struct setting setting, const struct wayland_output *output)
{
    return setting.pixels.width == output->width && setting.pixels.height == output->height &&
           setting.millihertz == output->millihertz &&
           abs(setting.area.width - output->place.width) <= 1;
}

// Monitors to the right of the one that changes, or below it, keep their distance from it.
static void make_room(struct zwlr_output_configuration_head_v1 *settings, struct rect place,
                      struct rect old, struct size area)
{
    zwlr_output_configuration_head_v1_set_position(
        settings, place.x + (place.x >= old.x + old.width ? area.width - old.width : 0),
        place.y + (place.y >= old.y + old.height ? area.height - old.height : 0));
}

// Every head has to be named, and keeps what is not set.
static void apply(struct modes *modes, const struct wayland_output *changed, struct setting setting)
{
    static const struct zwlr_output_configuration_v1_listener listener = {end_change, on_failed,
                                                                          on_cancelled};
    modes->change = zwlr_output_manager_v1_create_configuration(modes->manager, modes->serial);
    modes->change_serial = modes->serial;
    zwlr_output_configuration_v1_add_listener(modes->change, &listener, modes);
    struct head *head;
    wl_list_for_each (head, &modes->heads, link) {
        // sway 1.7 says of a headless output that it is disabled.
        const struct wayland_output *output = wayland_find_output(modes->display, head->name);
        if (!head->is_enabled && !output) {
            zwlr_output_configuration_v1_disable_head(modes->change, head->proxy);
            continue;
        }
        struct zwlr_output_configuration_head_v1 *settings =
            zwlr_output_configuration_v1_enable_head(modes->change, head->proxy);
        if (output == changed)
            zwlr_output_configuration_head_v1_set_custom_mode(
                settings, setting.pixels.width, setting.pixels.height, setting.millihertz);
        if (output == changed && setting.scale > 0)
            zwlr_output_configuration_head_v1_set_scale(settings,
                                                        wl_fixed_from_double(setting.scale));
        if (output)
            make_room(settings, output->place, changed->place, setting.area);
        zwlr_output_configuration_head_v1_destroy(settings);
    }
    zwlr_output_configuration_v1_apply(modes->change);
}

static void apply_next(struct modes *modes)
{
    for (int i = 0; i < MONITORS_MAX && modes->is_current && !modes->change; i++) {
        struct request *request = &modes->requests[i];
        if (!request->monitor[0])
            continue;
        modes->changing = *request;
        *request = (struct request){0};
        const struct wayland_output *output =
            wayland_find_output(modes->display, modes->changing.monitor);
        if (output && !is_in_effect(setting_for(&modes->changing.mode, output), output))
            apply(modes, output, setting_for(&modes->changing.mode, output));
    }
}

void modes_request(struct modes *modes, const char *monitor, const struct mode_request *request)
{
    struct request *place = place_for(modes, monitor);
    place->mode = merge(place->mode, request);
    apply_next(modes);
}

static void remove_head(struct head *head)
{
    void **mode;
    wl_array_for_each (mode, &head->modes)
        wayland_forget(*mode);
    wl_array_release(&head->modes);
    wayland_forget(head->proxy);
    wl_list_remove(&head->link);
    free(head);
}

// Of a head's ten events, four matter.
static int on_head_event(UNUSED const void *listener, void *proxy, UNUSED uint32_t number,
                         const struct wl_message *event, union wl_argument *arguments)
{
    struct head *head = wl_proxy_get_user_data(proxy);
    void **mode;
    if (strcmp(event->name, "name") == 0)
        TEXT_COPY(head->name, arguments->s);
    else if (strcmp(event->name, "enabled") == 0)
        head->is_enabled = arguments->i;
    else if (strcmp(event->name, "mode") == 0 && (mode = wl_array_add(&head->modes, sizeof *mode)))
        *mode = arguments->o;
    else if (strcmp(event->name, "finished") == 0)
        remove_head(head);
    return 0;
}

static void on_head(void *data, UNUSED struct zwlr_output_manager_v1 *manager,
                    struct zwlr_output_head_v1 *proxy)
{
    struct modes *modes = data;
    struct head *head = NEW(struct head);
    head->proxy = proxy;
    wl_proxy_add_dispatcher((struct wl_proxy *)proxy, on_head_event, NULL, head);
    wl_list_insert(modes->heads.prev, &head->link);
}

static void on_done(void *data, UNUSED struct zwlr_output_manager_v1 *manager, uint32_t serial)
{
    struct modes *modes = data;
    modes->serial = serial;
    modes->is_current = true;
    apply_next(modes);
}

static void on_finished(void *data, UNUSED struct zwlr_output_manager_v1 *manager)
{
    ((struct modes *)data)->is_current = false;
}

bool modes_are_offered(const struct wayland_display *display)
{
    return wayland_version(display, zwlr_output_manager_v1_interface.name);
}

struct modes *modes_create(struct wayland_display *display)
{
    static const struct zwlr_output_manager_v1_listener listener = {on_head, on_done, on_finished};
    if (!modes_are_offered(display))
        return NULL;
    struct modes *modes = NEW(struct modes);
    modes->display = display;
    wl_list_init(&modes->heads);
    modes->manager = wayland_bind(display, &zwlr_output_manager_v1_interface, 1);
    zwlr_output_manager_v1_add_listener(modes->manager, &listener, modes);
    return modes;
}

void modes_destroy(struct modes *modes)
{
    if (!modes)
        return;
    struct head *head, *next;
    wl_list_for_each_safe (head, next, &modes->heads, link)
        remove_head(head);
    wayland_forget(modes->settling);
    wayland_forget(modes->change);
    wayland_forget(modes->manager);
    free(modes);
}
