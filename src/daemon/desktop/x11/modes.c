#include "daemon/desktop/x11/modes.h"

#include <math.h>
#include <xcb/randr.h>

#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"

#define MODE_PREFIX "punktd-"
#define USUAL_RATE 60.0
#define MILLIMETRES_A_PIXEL (25.4 / 96)

// What a monitor is set to. All zero if it has no output of its own.
struct setting {
    xcb_randr_crtc_t crtc;
    xcb_randr_mode_t mode;
    double rate;
    bool is_our_mode;
};

// Those of Xvfb, of Xvnc and of Xorg's dummy driver. With a second monitor, a new size would call
// for a new arrangement.
static bool is_virtual(const struct x11_monitor *monitor, int count)
{
    return count == 1 && monitor->output &&
           (strcmp(monitor->name, "screen") == 0 || strncmp(monitor->name, "VNC-", 4) == 0 ||
            strncmp(monitor->name, "DUMMY", 5) == 0);
}

static void read_mode(xcb_connection_t *connection, xcb_window_t root, struct setting *setting)
{
    AUTO_FREE xcb_randr_get_screen_resources_current_reply_t *all =
        xcb_randr_get_screen_resources_current_reply(
            connection, xcb_randr_get_screen_resources_current(connection, root), NULL);
    if (!all)
        return;
    const xcb_randr_mode_info_t *mode = xcb_randr_get_screen_resources_current_modes(all);
    const char *name = (const char *)xcb_randr_get_screen_resources_current_names(all);
    for (int i = 0; i < all->num_modes; i++, name += mode->name_len, mode++) {
        if (mode->id != setting->mode)
            continue;
        if (mode->htotal && mode->vtotal)
            setting->rate = (double)mode->dot_clock / mode->htotal / mode->vtotal;
        setting->is_our_mode = mode->name_len > strlen(MODE_PREFIX) &&
                               memcmp(name, MODE_PREFIX, strlen(MODE_PREFIX)) == 0;
    }
}

static struct setting read_setting(xcb_connection_t *connection, xcb_window_t root,
                                   const struct x11_monitor *monitor)
{
    AUTO_FREE xcb_randr_get_output_info_reply_t *output = xcb_randr_get_output_info_reply(
        connection, xcb_randr_get_output_info(connection, monitor->output, XCB_CURRENT_TIME), NULL);
    if (!output)
        return (struct setting){0};
    AUTO_FREE xcb_randr_get_crtc_info_reply_t *crtc = xcb_randr_get_crtc_info_reply(
        connection, xcb_randr_get_crtc_info(connection, output->crtc, XCB_CURRENT_TIME), NULL);
    if (!crtc)
        return (struct setting){0};
    struct setting setting = {output->crtc, crtc->mode};
    read_mode(connection, root, &setting);
    return setting;
}

struct monitor_info modes_describe(xcb_connection_t *connection, xcb_window_t root,
                                   const struct x11_monitor *monitor, int count)
{
    struct monitor_info info = {.size = {monitor->area.width, monitor->area.height},
                                .rate = read_setting(connection, root, monitor).rate,
                                .scale = 1,
                                .is_primary = monitor->is_primary,
                                .is_virtual = is_virtual(monitor, count)};
    TEXT_COPY(info.name, monitor->name);
    return info;
}

// X11 has no scale, so a dense screen gets fewer pixels, and text keeps its size there.
static struct size size_for(xcb_connection_t *connection, xcb_window_t root,
                            const struct mode_request *request)
{
    AUTO_FREE xcb_randr_get_screen_size_range_reply_t *range =
        xcb_randr_get_screen_size_range_reply(
            connection, xcb_randr_get_screen_size_range(connection, root), NULL);
    if (!range)
        return request->size;
    double width = request->size.width, height = request->size.height;
    double divisor =
        fmax(fmax(request->scale, 1), fmax(width / range->max_width, height / range->max_height));
    return (struct size){max_int(align_down((int)lround(width / divisor), 2),
                                 max_int(range->min_width, PICTURE_MIN)),
                         max_int(align_down((int)lround(height / divisor), 2),
                                 max_int(range->min_height, PICTURE_MIN))};
}

// 0 on failure.
static xcb_randr_mode_t create_mode(xcb_connection_t *connection, xcb_window_t root,
                                    struct size size, double rate)
{
    char name[64];
    int length =
        snprintf(name, sizeof name, MODE_PREFIX "%dx%d@%.2f", size.width, size.height, rate);
    xcb_randr_mode_info_t info = {.width = size.width,
                                  .height = size.height,
                                  .dot_clock =
                                      (uint32_t)fmin(rate * size.width * size.height, UINT32_MAX),
                                  .hsync_start = size.width,
                                  .hsync_end = size.width,
                                  .htotal = size.width,
                                  .vsync_start = size.height,
                                  .vsync_end = size.height,
                                  .vtotal = size.height,
                                  .name_len = length};
    AUTO_FREE xcb_randr_create_mode_reply_t *reply = xcb_randr_create_mode_reply(
        connection, xcb_randr_create_mode(connection, root, info, length, name), NULL);
    return reply ? reply->mode : 0;
}

static void set_screen_size(xcb_connection_t *connection, xcb_window_t root, struct size size)
{
    xcb_randr_set_screen_size(connection, root, size.width, size.height,
                              lround(size.width * MILLIMETRES_A_PIXEL),
                              lround(size.height * MILLIMETRES_A_PIXEL));
}

// With no mode it turns the output off.
static bool set_crtc(xcb_connection_t *connection, xcb_randr_crtc_t crtc, xcb_randr_output_t output,
                     xcb_randr_mode_t mode)
{
    AUTO_FREE xcb_randr_set_crtc_config_reply_t *reply = xcb_randr_set_crtc_config_reply(
        connection,
        xcb_randr_set_crtc_config(connection, crtc, XCB_CURRENT_TIME, XCB_CURRENT_TIME, 0, 0, mode,
                                  XCB_RANDR_ROTATION_ROTATE_0, mode != 0, &output),
        NULL);
    return reply && reply->status == XCB_RANDR_SET_CONFIG_SUCCESS;
}

// A monitor must fit the screen at every step, so it is off meanwhile. The grab hides that.
static bool apply(xcb_connection_t *connection, xcb_window_t root,
                  const struct x11_monitor *monitor, struct setting old, struct size size,
                  xcb_randr_mode_t mode)
{
    xcb_grab_server(connection);
    xcb_randr_add_output_mode(connection, monitor->output, mode);
    set_crtc(connection, old.crtc, monitor->output, 0);
    set_screen_size(connection, root, size);
    bool is_set = set_crtc(connection, old.crtc, monitor->output, mode);
    if (!is_set) {
        set_screen_size(connection, root, (struct size){monitor->area.width, monitor->area.height});
        set_crtc(connection, old.crtc, monitor->output, old.mode);
    }
    if (!is_set || old.is_our_mode) {
        xcb_randr_delete_output_mode(connection, monitor->output, is_set ? old.mode : mode);
        xcb_randr_destroy_mode(connection, is_set ? old.mode : mode);
    }
    xcb_ungrab_server(connection);
    return is_set;
}

void modes_set(xcb_connection_t *connection, xcb_window_t root, const struct mode_request *request)
{
    struct x11_monitor monitors[X11_MONITORS_MAX];
    if (!is_virtual(monitors, x11_read_monitors(connection, root, monitors)))
        return;
    struct setting old = read_setting(connection, root, monitors);
    struct size old_size = {monitors->area.width, monitors->area.height};
    struct size size = request->size.width ? size_for(connection, root, request) : old_size;
    double old_rate = old.rate > 0 ? old.rate : USUAL_RATE;
    double rate = request->rate.numerator ? fraction_value(request->rate) : old_rate;
    if (size_equal(size, old_size) && fabs(rate - old_rate) < 0.01)
        return;
    xcb_randr_mode_t mode = create_mode(connection, root, size, rate);
    if (!(mode && apply(connection, root, monitors, old, size, mode)) &&
        !xcb_connection_has_error(connection))
        log_warning("the X server does not take a mode of %dx%d at %g Hz", size.width, size.height,
                    rate);
}
