#include "daemon/desktop/mutter/display.h"

#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

// Mutter lays the monitors out once more soon after a resize, and forgets the scale then. A later
// change is the user's.
#define REAPPLY_FOR (10 * SECOND)
// Each resize makes Mutter drop the scale and turn a replaced monitor on again. Both are put right
// only once the windows have had this long to follow. A window that is still drawing for the last
// layout keeps the wrong size, or if it is full-screen, stays partly off the monitor.
#define SETTLE_FOR (300 * MILLISECOND)

const struct bus_object display_config = {MUTTER_DISPLAY_CONFIG, "/org/gnome/Mutter/DisplayConfig",
                                          MUTTER_DISPLAY_CONFIG};

struct capture_target display_target(const struct display *display)
{
    struct size size =
        display->fixed ? display->monitors.list->size : config_monitor_size(display->setup->config);
    struct capture_target target = {.resizable = display->fixed == FIXED_CAPTURED};
    TEXT_COPY(target.monitor, display->connector[0] ? display->connector : OWN_MONITOR);
    if (!display->connector[0]) {
        target.width = size.width;
        target.height = size.height;
    } else if (target.resizable) {
        target.own_width = size.width;
        target.own_height = size.height;
    }
    return target;
}

bool display_is_outgrown(const struct display *display, const struct mode_request *mode)
{
    return display->fixed == FIXED_CAPTURED &&
           ((mode->size.width && !size_equal(mode->size, display->monitors.list->size)) ||
            fraction_value(mode->rate) > display->monitors.list->rate + 1);
}

// Mutter does not say which virtual monitor is a session's: it is the first that is made after it.
static bool is_captured(const struct display *display, const struct monitor *monitor)
{
    if (display->connector[0])
        return strcmp(monitor->connector, display->connector) == 0;
    return display->cast_number ? monitor->cast_number == display->cast_number
                                : monitor->cast_number > display->earlier_casts;
}

static const struct monitor *find_captured(const struct display *display)
{
    for (int index = 0; index < display->monitors.count; index++) {
        const struct monitor *monitor = &display->monitors.list[index];
        if (monitor->group && is_captured(display, monitor))
            return monitor;
    }
    return NULL;
}

static double nearest_scale(const struct monitor *monitor, double wanted)
{
    double best = monitor->placement.scale;
    for (int index = 0; index < monitor->scale_count; index++)
        if (fabs(log(monitor->scales[index] / wanted)) < fabs(log(best / wanted)))
            best = monitor->scales[index];
    return best;
}

// Mutter refuses if the monitors have changed meanwhile, and then there is another update.
static int on_scaled(sd_bus_message *reply, UNUSED void *data, UNUSED sd_bus_error *error)
{
    const char *refusal = bus_refusal(reply);
    if (refusal)
        log_debug("Mutter did not take the monitor's scale: %s", refusal);
    return 0;
}

static void apply_scale(const struct display *display, const struct monitor *monitor, double scale)
{
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *call = NULL;
    if (bus_new_call(display->setup->bus, &call, &display_config, "ApplyMonitorsConfig") >= 0 &&
        monitors_write_scale(call, &display->monitors, monitor, scale,
                             display->fixed == FIXED_REPLACED) >= 0)
        sd_bus_call_async(NULL, NULL, call, on_scaled, NULL, 0);
}

static double scale_for(struct display *display, const struct monitor *monitor)
{
    const struct mode_request *request = &display->request;
    if (!size_equal(monitor->size, request->size))
        display->reapply_until = 0;
    else if (!display->reapply_until)
        display->reapply_until = clock_now() + REAPPLY_FOR;
    return clock_now() <= display->reapply_until ? nearest_scale(monitor, request->scale)
                                                 : monitor->placement.scale;
}

static bool is_replaced(const struct display *display, const struct monitor *monitor)
{
    return display->fixed == FIXED_REPLACED && monitor->is_fixed;
}

// When Mutter lays the monitors out once more, it uses the configuration before the last. Applying
// twice makes that the same one. Otherwise the scale goes back and forth, which can leave a window
// at twice its size.
static void apply_twice(const struct display *display, const struct monitor *monitor, double scale)
{
    apply_scale(display, monitor, scale);
    apply_scale(display, monitor, scale);
}

static void on_settled(void *data)
{
    struct display *display = data;
    const struct monitor *monitor = find_captured(display);
    if (monitor)
        apply_twice(display, monitor, scale_for(display, monitor));
}

static void arrange(struct display *display, const struct monitor *monitor)
{
    bool is_right = scale_for(display, monitor) == monitor->placement.scale;
    for (int index = 0; index < display->monitors.count; index++) {
        const struct monitor *each = &display->monitors.list[index];
        is_right &= !(is_replaced(display, each) && each->group);
    }
    if (is_right)
        timer_stop(&display->settle);
    else
        timer_start(&display->settle, SETTLE_FOR);
}

void display_start(struct display *display, const struct session_setup *setup)
{
    const struct monitors *monitors = &display->monitors;
    const char *choice = setup->config->monitor;
    if (strcmp(choice, "auto") == 0) {
        if (setup->is_headless && monitors->count == 1 && monitors->list->is_fixed &&
            monitors->list->group)
            display->fixed = setup->replaces_monitor ? FIXED_REPLACED : FIXED_CAPTURED;
        choice = display->fixed == FIXED_REPLACED ? OWN_MONITOR : monitors->primary;
    }
    display->setup = setup;
    timer_init(&display->settle, setup->loop, on_settled, display);
    TEXT_COPY(display->connector, strcmp(choice, OWN_MONITOR) == 0 ? "" : choice);
    TEXT_COPY(display->pointed_at, display->connector[0] ? display->connector : OWN_MONITOR);
    for (int index = 0; index < monitors->count; index++)
        if (monitors->list[index].cast_number > display->earlier_casts)
            display->earlier_casts = monitors->list[index].cast_number;
}

void display_finish(struct display *display)
{
    if (display->setup)
        timer_finish(&display->settle);
}

static const char *name_of(const struct display *display, const struct monitor *monitor)
{
    return !display->connector[0] && is_captured(display, monitor) ? OWN_MONITOR
                                                                   : monitor->connector;
}

// The pointer goes by a real monitor's pixels, but by the desktop's units on a virtual one.
static void tell_area(const struct display *display)
{
    const struct monitors *monitors = &display->monitors;
    struct size area = {0};
    for (const struct monitor *each = monitors->list; each < monitors->list + monitors->count;
         each++) {
        const char *name = name_of(display, each);
        if (!each->group || strcmp(name, display->pointed_at) != 0)
            continue;
        double unit =
            name != each->connector && monitors->logical_layout ? each->placement.scale : 1;
        area = (struct size){(int)lround(each->size.width / unit),
                             (int)lround(each->size.height / unit)};
        if (display->origin)
            *display->origin = (struct ei_monitor){
                .has_origin = true, .x = each->placement.x, .y = each->placement.y};
    }
    controls_set_area(display->setup->controls, area);
}

static void note_size(struct display *display, struct size size)
{
    if (display->size.width && size.width && !size_equal(size, display->size))
        display->resizing_until = clock_now() + SETTLE_FOR;
}

bool display_is_resizing(const struct display *display)
{
    return clock_now() < display->resizing_until;
}

bool display_update(struct display *display)
{
    const struct monitor *monitor = find_captured(display);
    if (!monitor)
        return false;
    if (!display->connector[0]) {
        display->cast_number = monitor->cast_number;
        note_size(display, monitor->size);
        display->size = monitor->size;
        arrange(display, monitor);
    }
    tell_area(display);
    return true;
}

static const char *resizing_of(const struct display *display)
{
    const struct monitor *captured = find_captured(display);
    if (!display->connector[0] || display->fixed || (captured && captured->cast_number))
        return "a virtual monitor follows the viewer";
    return "none: this monitor keeps its size; [capture] monitor = virtual adds one that follows "
           "the viewer";
}

void display_tell(const struct display *display)
{
    const struct monitors *monitors = &display->monitors;
    struct desktop_facts facts = {
        .picture = "Mutter's ScreenCast, through PipeWire",
        .input = HAVE_LIBEI ? "Mutter's RemoteDesktop, through libei from Mutter 45 on"
                            : "Mutter's RemoteDesktop",
        .clipboard = "Mutter's RemoteDesktop",
        .resizing = resizing_of(display),
        .can_add_monitor = true};
    for (const struct monitor *each = monitors->list; each < monitors->list + monitors->count;
         each++) {
        if (!each->group || is_replaced(display, each))
            continue;
        struct monitor_info *info = &facts.monitors[facts.monitor_count++];
        *info = (struct monitor_info){.size = each->size,
                                      .rate = each->rate,
                                      .scale = each->placement.scale,
                                      .is_primary = strcmp(each->connector, monitors->primary) == 0,
                                      .is_virtual = each->cast_number || each->is_fixed};
        TEXT_COPY(info->name, name_of(display, each));
    }
    display->setup->events->found(display->setup->data, &facts);
}

void display_point_at(struct display *display, const char *monitor)
{
    TEXT_COPY(display->pointed_at, monitor);
    tell_area(display);
}

void display_request_mode(struct display *display, const struct mode_request *mode)
{
    note_size(display, mode->size);
    struct mode_request request = {.size = mode->scale ? mode->size : (struct size){0},
                                   .scale = fmax(mode->scale, 1)};
    if (size_equal(request.size, display->request.size) && request.scale == display->request.scale)
        return;
    display->request = request;
    display->reapply_until = 0;
    display_update(display);
}
