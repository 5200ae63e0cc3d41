#include "daemon/desktop/kwin/arranger.h"

#include <kwin-protocol.h>
#include <string.h>

#include "base/text.h"

enum {
    VERSION_WITH_NAME = 2,
    VERSION_WITH_LIST = 21 // of Plasma 6.7, whose devices are no longer globals
};

// An output, on or off, as output management knows it.
struct device {
    struct kwin_arranger *arranger;
    struct kde_output_device_v2 *proxy;
    uint32_t global; // 0: it is from the list
    char name[64];
    struct wl_array modes; // their proxies, only to be freed
    struct wl_list link;
};

struct kwin_arranger {
    struct wl_registry *registry;
    struct kde_output_device_registry_v2 *list;
    struct kde_output_management_v2 *manager;
    struct wl_list devices;
    char name[64]; // of the request that waits; else empty
    double scale;
    int x, y;
};

static void apply_if_requested(struct device *device)
{
    struct kwin_arranger *arranger = device->arranger;
    if (!arranger->manager || !arranger->name[0] || strcmp(device->name, arranger->name) != 0)
        return;
    struct kde_output_configuration_v2 *change =
        kde_output_management_v2_create_configuration(arranger->manager);
    kde_output_configuration_v2_scale(change, device->proxy, wl_fixed_from_double(arranger->scale));
    kde_output_configuration_v2_position(change, device->proxy, arranger->x, arranger->y);
    kde_output_configuration_v2_apply(change);
    kde_output_configuration_v2_destroy(change);
    arranger->name[0] = '\0';
}

static void remove_device(struct device *device)
{
    void **mode;
    wl_array_for_each (mode, &device->modes)
        wayland_forget(*mode);
    wl_array_release(&device->modes);
    if (device->global)
        wayland_forget(device->proxy);
    else
        kde_output_device_v2_release(device->proxy);
    wl_list_remove(&device->link);
    free(device);
}

static int on_device(UNUSED const void *unused, void *proxy, UNUSED uint32_t opcode,
                     const struct wl_message *event, union wl_argument *arguments)
{
    struct device *device = wl_proxy_get_user_data(proxy);
    if (strcmp(event->name, "mode") == 0) {
        void **mode = wl_array_add(&device->modes, sizeof *mode);
        if (!mode)
            abort();
        *mode = arguments[0].o;
    } else if (strcmp(event->name, "name") == 0) {
        TEXT_COPY(device->name, arguments[0].s);
        apply_if_requested(device);
    } else if (strcmp(event->name, "removed") == 0) {
        remove_device(device);
    }
    return 0;
}

static void add_device(struct kwin_arranger *arranger, struct kde_output_device_v2 *proxy,
                       uint32_t global)
{
    struct device *device = NEW(struct device);
    *device = (struct device){.arranger = arranger, .proxy = proxy, .global = global};
    wl_proxy_add_dispatcher((struct wl_proxy *)proxy, on_device, NULL, device);
    wl_list_insert(&arranger->devices, &device->link);
}

static void on_list_finished(UNUSED void *data, UNUSED struct kde_output_device_registry_v2 *list)
{
}

static void on_listed(void *data, UNUSED struct kde_output_device_registry_v2 *list,
                      struct kde_output_device_v2 *proxy)
{
    add_device(data, proxy, 0);
}

static void on_global(void *data, struct wl_registry *registry, uint32_t global,
                      const char *interface, uint32_t version)
{
    const struct wl_interface *wanted = &kde_output_device_v2_interface;
    if (strcmp(interface, wanted->name) == 0 && version >= VERSION_WITH_NAME)
        add_device(data, wl_registry_bind(registry, global, wanted, VERSION_WITH_NAME), global);
}

static void on_global_remove(void *data, UNUSED struct wl_registry *registry, uint32_t global)
{
    struct kwin_arranger *arranger = data;
    struct device *device, *next;
    wl_list_for_each_safe (device, next, &arranger->devices, link) {
        if (device->global == global)
            remove_device(device);
    }
}

void kwin_arranger_request(struct kwin_arranger *arranger, const char *name, double scale, int x,
                           int y)
{
    struct device *device;
    TEXT_COPY(arranger->name, name);
    arranger->scale = scale;
    arranger->x = x;
    arranger->y = y;
    wl_list_for_each (device, &arranger->devices, link)
        apply_if_requested(device);
}

struct kwin_arranger *kwin_arranger_create(struct wayland_display *display)
{
    static const struct wl_registry_listener listener = {on_global, on_global_remove};
    static const struct kde_output_device_registry_v2_listener list_listener = {on_list_finished,
                                                                                on_listed};
    struct kwin_arranger *arranger = NEW(struct kwin_arranger);
    wl_list_init(&arranger->devices);
    arranger->manager = wayland_bind(display, &kde_output_management_v2_interface, 1);
    arranger->list =
        wayland_bind(display, &kde_output_device_registry_v2_interface, VERSION_WITH_LIST);
    if (arranger->list) {
        kde_output_device_registry_v2_add_listener(arranger->list, &list_listener, arranger);
    } else {
        arranger->registry = wl_display_get_registry(display->proxy);
        wl_registry_add_listener(arranger->registry, &listener, arranger);
    }
    return arranger;
}

void kwin_arranger_destroy(struct kwin_arranger *arranger)
{
    if (!arranger)
        return;
    struct device *device, *next;
    wl_list_for_each_safe (device, next, &arranger->devices, link)
        remove_device(device);
    wayland_forget(arranger->manager);
    wayland_forget(arranger->list);
    wayland_forget(arranger->registry);
    free(arranger);
}
