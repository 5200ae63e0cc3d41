#include "daemon/desktop/mutter/monitors.h"

#include <string.h>

#include "base/text.h"

#define MODE "siiddada{sv}"
#define MONITOR "(ssss)a(" MODE ")a{sv}"
#define LOGICAL_MONITOR "iiduba(ssss)a{sv}"
#define WANTED_MONITOR "ssa{sv}"
#define WANTED_LOGICAL_MONITOR "iiduba(" WANTED_MONITOR ")"

#define VIRTUAL_PREFIX "Meta-"
#define FIXED_PRODUCT "MetaVirtualMonitor"
#define CAST_PRODUCT "Virtual remote monitor"

enum {
    LAYOUT_LOGICAL = 1,
    APPLY_TEMPORARILY = 1 // it is not stored, and nobody is asked to confirm it
};

typedef int struct_reader(sd_bus_message *reply, void *data);

static int read_structs(sd_bus_message *reply, const char *fields, struct_reader *read_one,
                        void *data)
{
    int result = sd_bus_message_enter_container(reply, 'a', NULL);
    while (result >= 0 && (result = sd_bus_message_enter_container(reply, 'r', fields)) > 0) {
        result = read_one(reply, data);
        if (result >= 0)
            result = sd_bus_message_exit_container(reply);
    }
    return result < 0 ? result : sd_bus_message_exit_container(reply);
}

static int read_mode(sd_bus_message *reply, void *data)
{
    struct monitor *monitor = data;
    const char *name = "";
    struct size size = {0};
    double rate = 0;
    const void *scales = NULL;
    size_t bytes = 0;
    int is_current = false;
    int result = sd_bus_message_read(reply, "siidd", &name, &size.width, &size.height, &rate, NULL);
    if (result >= 0)
        result = sd_bus_message_read_array(reply, 'd', &scales, &bytes);
    if (result >= 0)
        result = bus_read_keys(reply, (struct bus_key[]){{"is-current", "b", &is_current}, {0}});
    if (result < 0 || !is_current)
        return result;
    TEXT_COPY(monitor->mode, name);
    monitor->size = size;
    monitor->rate = rate;
    monitor->scale_count = min_int((int)(bytes / sizeof(double)), SCALES_MAX);
    memcpy(monitor->scales, scales, monitor->scale_count * sizeof(double));
    return 0;
}

static int read_monitor(sd_bus_message *reply, void *data)
{
    struct monitors *monitors = data;
    if (monitors->count == MONITORS_MAX)
        return sd_bus_message_skip(reply, MONITOR);
    struct monitor *monitor = &monitors->list[monitors->count++];
    const char *connector = "", *product = "", *serial = "";
    int result = sd_bus_message_read(reply, "(ssss)", &connector, NULL, &product, &serial);
    TEXT_COPY(monitor->connector, connector);
    monitor->is_fixed = strcmp(product, FIXED_PRODUCT) == 0;
    if (strcmp(product, CAST_PRODUCT) == 0)
        monitor->cast_number = strtoul(serial, NULL, 16);
    if (result >= 0)
        result = read_structs(reply, MODE, read_mode, monitor);
    const struct bus_key keys[] = {{"is-underscanning", "b", &monitor->underscanning},
                                   {"color-mode", "u", &monitor->colour_mode},
                                   {0}};
    return result < 0 ? result : bus_read_keys(reply, keys);
}

static void place(struct monitors *monitors, const char *connector, struct placement placement)
{
    // A real monitor comes before a virtual one, even if that is the primary.
    bool real = strncmp(connector, VIRTUAL_PREFIX, strlen(VIRTUAL_PREFIX)) != 0;
    if (real == monitors->has_real ? placement.primary || !monitors->primary[0] : real)
        TEXT_COPY(monitors->primary, connector);
    monitors->has_real |= real;
    text_append(monitors->all, sizeof monitors->all, "%s%s", monitors->all[0] ? ", " : "",
                connector);

    for (struct monitor *each = monitors->list; each < monitors->list + monitors->count; each++) {
        if (strcmp(each->connector, connector) != 0)
            continue;
        each->group = monitors->group_count;
        each->placement = placement;
        if (placement.transform % 2) // a quarter turn
            each->size = (struct size){each->size.height, each->size.width};
    }
}

// A logical monitor shows on one connector, or mirrored on several.
static int read_logical_monitor(sd_bus_message *reply, void *data)
{
    struct monitors *monitors = data;
    struct placement placement = {0};
    monitors->group_count++;
    int result = sd_bus_message_read(reply, "iidub", &placement.x, &placement.y, &placement.scale,
                                     &placement.transform, &placement.primary);
    if (result >= 0)
        result = sd_bus_message_enter_container(reply, 'a', "(ssss)");
    const char *connector = NULL;
    while (result >= 0 &&
           (result = sd_bus_message_read(reply, "(ssss)", &connector, NULL, NULL, NULL)) > 0)
        place(monitors, connector, placement);
    if (result >= 0)
        result = sd_bus_message_exit_container(reply);
    return result < 0 ? result : sd_bus_message_skip(reply, "a{sv}");
}

int monitors_read(sd_bus_message *reply, struct monitors *monitors)
{
    *monitors = (struct monitors){0};
    uint32_t layout = 0;
    int result = sd_bus_message_read(reply, "u", &monitors->serial);
    if (result >= 0)
        result = read_structs(reply, MONITOR, read_monitor, monitors);
    if (result >= 0)
        result = read_structs(reply, LOGICAL_MONITOR, read_logical_monitor, monitors);
    if (result >= 0)
        result = bus_read_keys(reply, (struct bus_key[]){{"layout-mode", "u", &layout}, {0}});
    monitors->logical_layout = layout == LAYOUT_LOGICAL;
    return result;
}

static int write_group(sd_bus_message *call, const struct monitors *monitors, int group,
                       struct placement placement)
{
    int result = sd_bus_message_open_container(call, 'r', WANTED_LOGICAL_MONITOR);
    if (result >= 0)
        result = sd_bus_message_append(call, "iidub", placement.x, placement.y, placement.scale,
                                       placement.transform, placement.primary);
    if (result >= 0)
        result = sd_bus_message_open_container(call, 'a', "(" WANTED_MONITOR ")");
    for (int index = 0; result >= 0 && index < monitors->count; index++) {
        const struct monitor *monitor = &monitors->list[index];
        if (monitor->group == group)
            result = sd_bus_message_append(
                call, "(" WANTED_MONITOR ")", monitor->connector, monitor->mode, 2, "underscanning",
                "b", monitor->underscanning, "color-mode", "u", monitor->colour_mode);
    }
    if (result >= 0)
        result = sd_bus_message_close_container(call);
    return result < 0 ? result : sd_bus_message_close_container(call);
}

// Mutter takes only whole layouts, and turns off any monitor that is left out.
int monitors_write_scale(sd_bus_message *call, const struct monitors *monitors,
                         const struct monitor *scaled, double scale, bool alone)
{
    int result = sd_bus_message_append(call, "uu", monitors->serial, APPLY_TEMPORARILY);
    if (result >= 0)
        result = sd_bus_message_open_container(call, 'a', "(" WANTED_LOGICAL_MONITOR ")");
    bool written[MONITORS_MAX + 1] = {true};
    for (int index = 0; result >= 0 && index < monitors->count; index++) {
        const struct monitor *monitor = &monitors->list[index];
        if (monitor->group > MONITORS_MAX || written[monitor->group] ||
            (alone && monitor != scaled))
            continue;
        written[monitor->group] = true;
        struct placement placement = monitor->placement;
        if (monitor->group == scaled->group)
            placement.scale = scale;
        if (alone)
            placement = (struct placement){.scale = scale, .primary = true};
        result = write_group(call, monitors, monitor->group, placement);
    }
    if (result >= 0)
        result = sd_bus_message_close_container(call);
    return result < 0 ? result : sd_bus_message_append(call, "a{sv}", 0);
}
