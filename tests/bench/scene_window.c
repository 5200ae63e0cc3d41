// Usage: scene_window SCENE WIDTH HEIGHT
//
// Fills a Wayland desktop's monitor with one of the producer's scenes, and prints "ready". For each
// number of seconds on standard input, it then draws a new frame at every refresh. It prints each
// frame's number and the time at which the compositor had drawn it, and an empty line at the end.
#include <err.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <wayland-client.h>
#include <xdg-shell-protocol.h>
#include <xdg-shell-protocol.inc>

#include "../producer/scene.h"
#include "base/clock.h"

enum {
    BUFFERS = 3
};

struct canvas {
    struct wl_buffer *buffer;
    uint8_t *pixels;
    bool is_busy;
};

static struct wl_display *display;
static struct wl_compositor *compositor;
static struct wl_shm *shm;
static struct xdg_wm_base *shell;
static struct canvas canvases[BUFFERS];

static void on_global(void *data, struct wl_registry *registry, uint32_t name, const char *type,
                      uint32_t version)
{
    (void)data, (void)version;
    if (strcmp(type, wl_compositor_interface.name) == 0)
        compositor = wl_registry_bind(registry, name, &wl_compositor_interface, 1);
    else if (strcmp(type, wl_shm_interface.name) == 0)
        shm = wl_registry_bind(registry, name, &wl_shm_interface, 1);
    else if (strcmp(type, xdg_wm_base_interface.name) == 0)
        shell = wl_registry_bind(registry, name, &xdg_wm_base_interface, 1);
}

static void on_global_remove(void *data, struct wl_registry *registry, uint32_t name)
{
    (void)data, (void)registry, (void)name;
}

static void on_configure(void *is_configured, struct xdg_surface *window, uint32_t serial)
{
    xdg_surface_ack_configure(window, serial);
    *(bool *)is_configured = true;
}

static void on_release(void *canvas, struct wl_buffer *buffer)
{
    (void)buffer;
    ((struct canvas *)canvas)->is_busy = false;
}

static void on_drawn(void *is_drawn, struct wl_callback *callback, uint32_t time)
{
    (void)time;
    wl_callback_destroy(callback);
    *(bool *)is_drawn = true;
}

static void dispatch(void)
{
    if (wl_display_dispatch(display) < 0)
        err(1, "the compositor has gone");
}

static struct wl_surface *open_window(void)
{
    static const struct wl_registry_listener globals = {on_global, on_global_remove};
    static const struct xdg_surface_listener configures = {on_configure};
    static bool is_configured;
    display = wl_display_connect(NULL);
    if (!display)
        err(1, "no Wayland desktop");
    wl_registry_add_listener(wl_display_get_registry(display), &globals, NULL);
    wl_display_roundtrip(display);
    struct wl_surface *surface = wl_compositor_create_surface(compositor);
    struct xdg_surface *window = xdg_wm_base_get_xdg_surface(shell, surface);
    xdg_surface_add_listener(window, &configures, &is_configured);
    xdg_toplevel_set_fullscreen(xdg_surface_get_toplevel(window), NULL);
    wl_surface_commit(surface);
    while (!is_configured)
        dispatch();
    return surface;
}

static void make_canvas(struct canvas *canvas, const struct scene *scene, int width, int height)
{
    static const struct wl_buffer_listener releases = {on_release};
    int stride = 4 * width, size = stride * height, fd = memfd_create("scene", MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, size) < 0)
        err(1, "no memory");
    canvas->pixels = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    canvas->buffer = wl_shm_pool_create_buffer(wl_shm_create_pool(shm, fd, size), 0, width, height,
                                               stride, WL_SHM_FORMAT_XRGB8888);
    wl_buffer_add_listener(canvas->buffer, &releases, canvas);
    scene_paint(scene, 0, canvas->pixels, stride);
}

// Returns once the compositor has drawn it.
static void show(struct wl_surface *surface, const struct scene *scene, uint32_t number, int width)
{
    static const struct wl_callback_listener frames = {on_drawn};
    struct canvas *canvas = &canvases[number % BUFFERS];
    while (canvas->is_busy)
        dispatch();
    canvas->is_busy = true;
    scene_update(scene, number, canvas->pixels, 4 * (size_t)width);
    struct area areas[SCENE_MAX_CHANGES];
    for (size_t i = scene_changes(scene, areas); i--;)
        wl_surface_damage(surface, areas[i].x, areas[i].y, areas[i].width, areas[i].height);
    bool is_drawn = false;
    wl_callback_add_listener(wl_surface_frame(surface), &frames, &is_drawn);
    wl_surface_attach(surface, canvas->buffer, 0, 0);
    wl_surface_commit(surface);
    while (!is_drawn)
        dispatch();
}

int main(int argc, char **argv)
{
    if (argc != 4)
        errx(2, "usage: scene_window SCENE WIDTH HEIGHT");
    int width = (int)strtol(argv[2], NULL, 10), height = (int)strtol(argv[3], NULL, 10);
    struct scene *scene = scene_create(argv[1], width, height);
    if (!scene)
        errx(2, "no such scene");
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct wl_surface *surface = open_window();
    for (int i = 0; i < BUFFERS; i++)
        make_canvas(&canvases[i], scene, width, height);
    uint32_t number = 0;
    wl_surface_damage(surface, 0, 0, width, height);
    show(surface, scene, number, width);
    puts("ready");
    for (char line[32]; fgets(line, sizeof line, stdin); puts("")) {
        for (int64_t end = clock_now() + (int64_t)(strtod(line, NULL) * SECOND);
             clock_now() < end;) {
            show(surface, scene, ++number, width);
            printf("%" PRIu32 " %" PRId64 "\n", number, clock_now());
        }
    }
    scene_destroy(scene);
    return 0;
}
