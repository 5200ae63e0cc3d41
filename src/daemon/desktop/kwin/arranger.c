#include "daemon/desktop/kwin/arranger.h"

#include <kwin-protocol.h>
#include <string.h>

#include "base/text.h"

enum {
    VERSION_WITH_NAME = 2
};

// An output, on or off, as output management knows it.
struct device {
    struct kwin_arranger *arranger;
    struct kde_output_device_v2 *proxy;
    uint32_t global;
    char name[64];
    struct wl_array modes; // their proxies, only to be freed
    struct wl_list link;
};

struct kwin_arranger {
    struct wl_registry *registry;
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
    }
    return 0;
}

static void on_global(void *data, struct wl_registry *registry, uint32_t global,
                      const char *interface, uint32_t version)
{
    struct kwin_arranger *arranger = data;
    if (strcmp(interface, kde_output_device_v2_interface.name) != 0 || version < VERSION_WITH_NAME)
        return;
    struct device *device = NEW(struct device);
    device->arranger = arranger;
    device->global = global;
    device->proxy =
        wl_registry_bind(registry, global, &kde_output_device_v2_interface, VERSION_WITH_NAME);
    wl_proxy_add_dispatcher((struct wl_proxy *)device->proxy, on_device, NULL, device);
    wl_list_insert(&arranger->devices, &device->link);
}

static void remove_device(struct device *device)
{
    void **mode;
    wl_array_for_each (mode, &device->modes)
        wayland_forget(*mode);
    wl_array_release(&device->modes);
    wayland_forget(device->proxy);
    wl_list_remove(&device->link);
    free(device);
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
    struct kwin_arranger *arranger = NEW(struct kwin_arranger);
    wl_list_init(&arranger->devices);
    arranger->manager = wayland_bind(display, &kde_output_management_v2_interface, 1);
    arranger->registry = wl_display_get_registry(display->proxy);
    wl_registry_add_listener(arranger->registry, &listener, arranger);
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
    wayland_forget(arranger->registry);
    free(arranger);
}
