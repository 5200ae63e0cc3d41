#include "daemon/desktop/wayland/data_control.h"

#include <clipboard-protocol.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#define WLR_MANAGER "zwlr_data_control_manager_v1"

enum {
    TYPES_MAX = 256
};

struct offer {
    struct ext_data_control_offer_v1 *proxy;
    char *types[TYPES_MAX + 1];
    int type_count;
};

struct data_control {
    struct clipboard_backend base;
    struct wl_interface manager_interface;
    struct wl_seat *seat;
    struct ext_data_control_manager_v1 *manager;
    struct ext_data_control_device_v1 *device;
    struct offer *announced, *selection;
    struct ext_data_control_source_v1 *source; // until another program takes the selection
};

static void drop_offer(struct offer **place)
{
    struct offer *offer = *place;
    if (!offer)
        return;
    ext_data_control_offer_v1_destroy(offer->proxy);
    for (int i = 0; i < offer->type_count; i++)
        free(offer->types[i]);
    free(offer);
    *place = NULL;
}

static void on_type(void *data, UNUSED struct ext_data_control_offer_v1 *proxy, const char *type)
{
    struct offer *offer = data;
    if (offer->type_count < TYPES_MAX && (offer->types[offer->type_count] = strdup(type)))
        offer->type_count++;
}

static void on_offer(void *data, UNUSED struct ext_data_control_device_v1 *device,
                     struct ext_data_control_offer_v1 *proxy)
{
    static const struct ext_data_control_offer_v1_listener listener = {on_type};
    struct data_control *control = data;
    drop_offer(&control->announced);
    control->announced = NEW(struct offer);
    control->announced->proxy = proxy;
    ext_data_control_offer_v1_add_listener(proxy, &listener, control->announced);
}

// Our source is cancelled before another program's selection is told.
static void on_selection(void *data, UNUSED struct ext_data_control_device_v1 *device,
                         struct ext_data_control_offer_v1 *proxy)
{
    struct data_control *control = data;
    drop_offer(&control->selection);
    if (proxy) {
        control->selection = control->announced;
        control->announced = NULL;
    }
    const struct offer *offer = control->selection;
    clipboard_changed(&control->base, offer ? (const char *const *)offer->types : NULL,
                      control->source != NULL);
}

// The seat has gone, and the compositor ignores what is asked of its device.
static void on_finished(void *data, struct ext_data_control_device_v1 *device)
{
    on_selection(data, device, NULL);
}

static void on_primary_selection(void *data, UNUSED struct ext_data_control_device_v1 *device,
                                 UNUSED struct ext_data_control_offer_v1 *proxy)
{
    drop_offer(&((struct data_control *)data)->announced);
}

static void start_reading(struct clipboard_backend *base, const char *type)
{
    struct data_control *control = (struct data_control *)base;
    int ends[2];
    if (!control->selection || pipe2(ends, O_CLOEXEC) < 0) {
        clipboard_received(base, control->selection ? strerror(errno) : "it has gone", NULL, 0);
        return;
    }
    ext_data_control_offer_v1_receive(control->selection->proxy, type, ends[1]);
    close(ends[1]);
    clipboard_receive_from(base, ends[0]);
    close(ends[0]);
}

static void on_send(void *data, UNUSED struct ext_data_control_source_v1 *source, const char *type,
                    int32_t fd)
{
    clipboard_send_to(data, type, fd, 0);
    close(fd);
}

static void on_cancelled(void *data, struct ext_data_control_source_v1 *source)
{
    ext_data_control_source_v1_destroy(source);
    ((struct data_control *)data)->source = NULL;
}

static void offer(struct clipboard_backend *base, const char *const *types)
{
    static const struct ext_data_control_source_v1_listener listener = {on_send, on_cancelled};
    struct data_control *control = (struct data_control *)base;
    struct ext_data_control_source_v1 *old = control->source;
    control->source = NULL;
    if (types) {
        control->source = ext_data_control_manager_v1_create_data_source(control->manager);
        ext_data_control_source_v1_add_listener(control->source, &listener, control);
        for (; *types; types++)
            ext_data_control_source_v1_offer(control->source, *types);
    }
    ext_data_control_device_v1_set_selection(control->device, control->source);
    if (old)
        ext_data_control_source_v1_destroy(old);
}

static void destroy(struct clipboard_backend *base)
{
    struct data_control *control = (struct data_control *)base;
    drop_offer(&control->announced);
    drop_offer(&control->selection);
    if (control->source)
        ext_data_control_source_v1_destroy(control->source);
    ext_data_control_device_v1_destroy(control->device);
    ext_data_control_manager_v1_destroy(control->manager);
    wayland_forget(control->seat);
    free(control);
}

const char *data_control_protocol(const struct wayland_display *display)
{
    if (!wayland_version(display, wl_seat_interface.name))
        return NULL;
    if (wayland_version(display, ext_data_control_manager_v1_interface.name))
        return "ext-data-control";
    return wayland_version(display, WLR_MANAGER) ? "wlr-data-control" : NULL;
}

struct clipboard_backend *data_control_create(struct wayland_display *display)
{
    static const struct clipboard_type type = {
        .offer = offer, .read = start_reading, .destroy = destroy, .can_lend = true};
    static const struct ext_data_control_device_v1_listener listener = {
        on_offer, on_selection, on_finished, on_primary_selection};
    if (!data_control_protocol(display))
        return NULL;
    struct data_control *control = NEW(struct data_control);
    control->base.type = &type;
    // The two protocols have the same messages, and only the manager's name goes over the wire.
    control->manager_interface = ext_data_control_manager_v1_interface;
    if (!wayland_version(display, control->manager_interface.name))
        control->manager_interface.name = WLR_MANAGER;
    control->manager = wayland_bind(display, &control->manager_interface, 1);
    control->seat = wayland_bind(display, &wl_seat_interface, 1);
    control->device = ext_data_control_manager_v1_get_data_device(control->manager, control->seat);
    ext_data_control_device_v1_add_listener(control->device, &listener, control);
    return &control->base;
}
