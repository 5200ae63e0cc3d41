// A connection to a Wayland compositor, with its globals and outputs. It belongs to one thread,
// whose loop watches its descriptor. Only wayland_display_drain blocks.
#pragma once

#include <sys/types.h>
#include <wayland-client.h>

#include "base/error.h"
#include "picture/rect.h"

// A monitor that is on.
struct wayland_output {
    struct wl_output *proxy;
    char name[64]; // such as DP-1
    char description[128];
    int width, height; // of its mode: in pixels, not upright
    int millihertz;    // 0: unknown
    int transform;     // enum wl_output_transform, which has the values of a frame's
    struct rect place; // in the desktop's coordinates
    bool is_described; // the fields above have come

    struct wayland_display *display;
    struct zxdg_output_v1 *xdg;
    uint32_t global;
    struct wl_list link;
};

// They come from within wayland_display_read, and must not destroy the display.
struct wayland_events {
    // Globals and outputs are known. The other events come only after this one.
    void (*ready)(void *data);
    // Optional. An output has come, changed or gone. A pointer to one is good only until then.
    void (*outputs_changed)(void *data);
};

struct wayland_display {
    struct wl_display *proxy;
    struct wl_list outputs; // of struct wayland_output, the oldest first

    const struct wayland_events *events;
    void *data;
    struct wl_registry *registry;
    struct wl_array globals;
    struct zxdg_output_manager_v1 *xdg_outputs;
    struct wl_callback *round_trip;
    int round_trips_left;
};

struct wayland_display *wayland_display_create(const char *socket_path,
                                               const struct wayland_events *events, void *data,
                                               struct error *error);
// Whoever has bound or made a proxy destroys it first.
void wayland_display_destroy(struct wayland_display *display);

// Calls the listeners of what has arrived. Returns false once the connection is broken.
bool wayland_display_read(struct wayland_display *display, struct error *error);
// Sends the requests that were made. Returns false if some must wait until the socket is writable:
// libwayland then has room for 4 KiB in all, and breaks the connection beyond that.
bool wayland_display_flush(struct wayland_display *display);

// Waits, for `timeout` at most, until the compositor has read all requests. It drops those that it
// has not read when their client hangs up, such as the last releases of keys and buttons.
void wayland_display_drain(struct wayland_display *display, int64_t timeout);

// The compositor's process, or 0.
pid_t wayland_peer(const struct wayland_display *display);

// The version in which the compositor offers an interface, or 0.
uint32_t wayland_version(const struct wayland_display *display, const char *interface);
// Binds the first global of that interface, in `version` or the compositor's if that is lower.
// Returns NULL if there is none.
void *wayland_bind(struct wayland_display *display, const struct wl_interface *interface,
                   uint32_t version);
// Frees a proxy, or NULL, without a word to the compositor: for when the connection ends anyway.
void wayland_forget(void *proxy);

// Its size in pixels as the user sees it.
static inline struct rect wayland_output_upright(const struct wayland_output *output)
{
    return output->transform & WL_OUTPUT_TRANSFORM_90
               ? (struct rect){0, 0, output->height, output->width}
               : (struct rect){0, 0, output->width, output->height};
}

// The two ways to have an output's picture copied.
bool wayland_has_image_copy(const struct wayland_display *display);
bool wayland_has_screencopy(const struct wayland_display *display);

// With an empty name, the first. NULL if there is none.
struct wayland_output *wayland_find_output(const struct wayland_display *display, const char *name);
