#include "wayland/display.h"

#include <capture-protocol.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <xdg-output-unstable-v1-protocol.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"

// The tables of every protocol.
#include <interfaces.inc>
#include <linux/sockios.h>
#include <sys/ioctl.h>

struct global {
    uint32_t name, version;
    char interface[64];
};

static void tell_of_outputs(struct wayland_display *display)
{
    if (display->round_trips_left == 0 && display->events->outputs_changed)
        display->events->outputs_changed(display->data);
}

static void on_geometry(void *data, UNUSED struct wl_output *proxy, UNUSED int32_t x,
                        UNUSED int32_t y, UNUSED int32_t width_mm, UNUSED int32_t height_mm,
                        UNUSED int32_t subpixel, UNUSED const char *make, UNUSED const char *model,
                        int32_t transform)
{
    struct wayland_output *output = data;
    output->transform = transform & WL_OUTPUT_TRANSFORM_FLIPPED_270;
}

static void on_mode(void *data, UNUSED struct wl_output *proxy, uint32_t flags, int32_t width,
                    int32_t height, int32_t millihertz)
{
    struct wayland_output *output = data;
    if (flags & WL_OUTPUT_MODE_CURRENT) {
        output->width = width;
        output->height = height;
        output->millihertz = millihertz;
    }
}

// A new output's first `done` comes before the answer of xdg-output.
static void on_done(void *data, UNUSED struct wl_output *proxy)
{
    struct wayland_output *output = data;
    output->is_described = min_int(output->place.width, output->place.height) > 0 &&
                           min_int(output->width, output->height) > 0;
    if (output->is_described)
        tell_of_outputs(output->display);
}

static void on_scale(UNUSED void *data, UNUSED struct wl_output *proxy, UNUSED int32_t scale)
{
}

static void on_position(void *data, UNUSED struct zxdg_output_v1 *xdg, int32_t x, int32_t y)
{
    struct wayland_output *output = data;
    output->place.x = x;
    output->place.y = y;
}

static void on_size(void *data, UNUSED struct zxdg_output_v1 *xdg, int32_t width, int32_t height)
{
    struct wayland_output *output = data;
    output->place.width = width;
    output->place.height = height;
}

// From version 3 on, the output's own `done` stands for this one.
static void on_xdg_done(void *data, UNUSED struct zxdg_output_v1 *xdg)
{
    on_done(data, NULL);
}

static void on_name(void *data, UNUSED struct zxdg_output_v1 *xdg, const char *name)
{
    struct wayland_output *output = data;
    TEXT_COPY(output->name, name);
}

static void on_description(void *data, UNUSED struct zxdg_output_v1 *xdg, const char *description)
{
    struct wayland_output *output = data;
    TEXT_COPY(output->description, description);
}

static void ask_for_places(struct wayland_display *display)
{
    static const struct zxdg_output_v1_listener listener = {on_position, on_size, on_xdg_done,
                                                            on_name, on_description};
    struct wayland_output *output;
    wl_list_for_each (output, &display->outputs, link) {
        if (output->xdg || !display->xdg_outputs)
            continue;
        output->xdg = zxdg_output_manager_v1_get_xdg_output(display->xdg_outputs, output->proxy);
        zxdg_output_v1_add_listener(output->xdg, &listener, output);
    }
}

static void add_output(struct wayland_display *display, uint32_t name, uint32_t version)
{
    static const struct wl_output_listener listener = {on_geometry, on_mode, on_done, on_scale};
    struct wayland_output *output = NEW(struct wayland_output);
    output->display = display;
    output->global = name;
    output->proxy =
        wl_registry_bind(display->registry, name, &wl_output_interface, version < 3 ? version : 3);
    wl_output_add_listener(output->proxy, &listener, output);
    wl_list_insert(display->outputs.prev, &output->link);
}

static void remove_output(struct wayland_output *output)
{
    if (output->xdg)
        zxdg_output_v1_destroy(output->xdg);
    if (wl_output_get_version(output->proxy) >= WL_OUTPUT_RELEASE_SINCE_VERSION)
        wl_output_release(output->proxy);
    else
        wl_output_destroy(output->proxy);
    wl_list_remove(&output->link);
    free(output);
}

static void on_global(void *data, UNUSED struct wl_registry *registry, uint32_t name,
                      const char *interface, uint32_t version)
{
    struct wayland_display *display = data;
    if (strcmp(interface, wl_output_interface.name) == 0) {
        add_output(display, name, version);
    } else {
        struct global *global = or_abort(wl_array_add(&display->globals, sizeof *global));
        *global = (struct global){name, version};
        TEXT_COPY(global->interface, interface);
    }
    if (!display->xdg_outputs)
        display->xdg_outputs = wayland_bind(display, &zxdg_output_manager_v1_interface, 3);
    ask_for_places(display);
}

static void on_global_remove(void *data, UNUSED struct wl_registry *registry, uint32_t name)
{
    struct wayland_display *display = data;
    struct global *global;
    wl_array_for_each (global, &display->globals) {
        if (global->name == name)
            *global = (struct global){0};
    }
    struct wayland_output *output;
    wl_list_for_each (output, &display->outputs, link) {
        if (output->global == name) {
            remove_output(output);
            tell_of_outputs(display);
            return;
        }
    }
}

static void start_round_trip(struct wayland_display *display);

static void on_round_trip(void *data, struct wl_callback *callback, UNUSED uint32_t serial)
{
    struct wayland_display *display = data;
    wl_callback_destroy(callback);
    display->round_trip = NULL;
    if (--display->round_trips_left > 0)
        start_round_trip(display);
    else
        display->events->ready(display->data);
}

static void start_round_trip(struct wayland_display *display)
{
    static const struct wl_callback_listener listener = {on_round_trip};
    display->round_trip = wl_display_sync(display->proxy);
    wl_callback_add_listener(display->round_trip, &listener, display);
}

static PRINTF(1, 0) void on_library_message(const char *format, va_list arguments)
{
    char text[512];
    vsnprintf(text, sizeof text, format, arguments);
    log_warning("libwayland: %s", text_trim(text));
}

// wl_display_connect would wait for a compositor that hangs with its backlog full.
static struct wl_display *connect_to(const char *path)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    TEXT_COPY(address.sun_path, path);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return wl_display_connect_to_fd(fd);
    int cause = errno;
    close_fd(&fd);
    errno = cause;
    return NULL;
}

struct wayland_display *wayland_display_create(const char *socket_path,
                                               const struct wayland_events *events, void *data,
                                               struct error *error)
{
    static const struct wl_registry_listener listener = {on_global, on_global_remove};
    wl_log_set_handler_client(on_library_message);
    struct wl_display *proxy = connect_to(socket_path);
    if (!proxy) {
        error_set(error, "no Wayland compositor answers at %s: %s", socket_path, strerror(errno));
        return NULL;
    }
    struct wayland_display *display = NEW(struct wayland_display);
    *display = (struct wayland_display){.proxy = proxy,
                                        .events = events,
                                        .data = data,
                                        .registry = wl_display_get_registry(proxy),
                                        // One brings the globals, the next what the outputs are.
                                        .round_trips_left = 2};
    wl_list_init(&display->outputs);
    wl_registry_add_listener(display->registry, &listener, display);
    start_round_trip(display);
    return display;
}

void wayland_display_destroy(struct wayland_display *display)
{
    if (!display)
        return;
    struct wayland_output *output, *next;
    wl_list_for_each_safe (output, next, &display->outputs, link)
        remove_output(output);
    wayland_forget(display->round_trip);
    wayland_forget(display->xdg_outputs);
    wayland_forget(display->registry);
    wl_array_release(&display->globals);
    wl_display_flush(display->proxy);
    wl_display_disconnect(display->proxy);
    free(display);
}

bool wayland_display_read(struct wayland_display *display, struct error *error)
{
    if (wl_display_prepare_read(display->proxy) == 0)
        wl_display_read_events(display->proxy);
    wl_display_dispatch_pending(display->proxy);
    int cause = wl_display_get_error(display->proxy);
    if (cause == EPIPE || cause == ECONNRESET)
        return fail(error, "the Wayland compositor has gone");
    const struct wl_interface *interface = NULL;
    uint32_t code = wl_display_get_protocol_error(display->proxy, &interface, NULL);
    if (interface)
        return fail(error, "the Wayland compositor refused a request with error %u of %s", code,
                    interface->name);
    return !cause ||
           fail(error, "the connection to the Wayland compositor broke: %s", strerror(cause));
}

// Any other failure makes the socket readable, and is told then.
bool wayland_display_flush(struct wayland_display *display)
{
    return wl_display_flush(display->proxy) >= 0 || errno != EAGAIN;
}

void wayland_display_drain(struct wayland_display *display, int64_t timeout)
{
    int64_t deadline = clock_now() + timeout;
    int unread = 0;
    wayland_display_flush(display);
    while (ioctl(wl_display_get_fd(display->proxy), SIOCOUTQ, &unread) == 0 && unread > 0 &&
           clock_now() < deadline)
        usleep(MILLISECOND / MICROSECOND);
}

pid_t wayland_peer(const struct wayland_display *display)
{
    struct ucred peer = {0};
    getsockopt(wl_display_get_fd(display->proxy), SOL_SOCKET, SO_PEERCRED, &peer,
               &(socklen_t){sizeof peer});
    return peer.pid;
}

static const struct global *find_global(const struct wayland_display *display,
                                        const char *interface)
{
    const struct global *globals = display->globals.data;
    for (size_t i = 0; i < display->globals.size / sizeof *globals; i++) {
        if (strcmp(globals[i].interface, interface) == 0)
            return &globals[i];
    }
    return NULL;
}

uint32_t wayland_version(const struct wayland_display *display, const char *interface)
{
    const struct global *global = find_global(display, interface);
    return global ? global->version : 0;
}

void *wayland_bind(struct wayland_display *display, const struct wl_interface *interface,
                   uint32_t version)
{
    const struct global *global = find_global(display, interface->name);
    return global ? wl_registry_bind(display->registry, global->name, interface,
                                     version < global->version ? version : global->version)
                  : NULL;
}

void wayland_forget(void *proxy)
{
    if (proxy)
        wl_proxy_destroy(proxy);
}

bool wayland_has_image_copy(const struct wayland_display *display)
{
    return wayland_version(display, ext_image_copy_capture_manager_v1_interface.name) &&
           wayland_version(display, ext_output_image_capture_source_manager_v1_interface.name);
}

bool wayland_has_screencopy(const struct wayland_display *display)
{
    return wayland_version(display, zwlr_screencopy_manager_v1_interface.name) >=
           ZWLR_SCREENCOPY_FRAME_V1_BUFFER_DONE_SINCE_VERSION;
}

struct wayland_output *wayland_find_output(const struct wayland_display *display, const char *name)
{
    struct wayland_output *output;
    wl_list_for_each (output, &display->outputs, link) {
        if (output->is_described && (!name[0] || strcmp(output->name, name) == 0))
            return output;
    }
    return NULL;
}
