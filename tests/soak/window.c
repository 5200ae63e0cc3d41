// Usage: window KEY
//
// A window that fills its monitor and never stands still. It is white while that key is down, and
// else black. At each change it prints a line with the codes of all keys and buttons that are down,
// as the compositor has them: those pressed before the window had the focus too.
#include <err.h>
#include <linux/input-event-codes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <wayland-client.h>
#include <xdg-shell-protocol.h>
#include <xdg-shell-protocol.inc>

#include "base/util.h"

static struct wl_compositor *compositor;
static struct wl_shm *shm;
static struct xdg_wm_base *shell;
static int width = 64, height = 64;
static bool is_down[KEY_CNT], is_configured;

static void set_down(unsigned first, unsigned last, bool down)
{
    for (unsigned code = first; code <= last && code < KEY_CNT; code++)
        is_down[code] = down;
    for (unsigned code = 0; code < KEY_CNT; code++) {
        if (is_down[code])
            printf("%u ", code);
    }
    puts("");
}

static int on_input(UNUSED const void *data, UNUSED void *device, UNUSED uint32_t opcode,
                    const struct wl_message *message, union wl_argument *arguments)
{
    bool is_keyboard = strcmp(wl_proxy_get_class(device), "wl_keyboard") == 0;
    uint32_t *code;
    if (strcmp(message->name, "key") == 0 || strcmp(message->name, "button") == 0)
        set_down(arguments[2].u, arguments[2].u, arguments[3].u);
    else if (strcmp(message->name, "leave") == 0)
        set_down(is_keyboard ? 0 : BTN_MISC, is_keyboard ? BTN_MISC - 1 : KEY_MAX, false);
    else if (strcmp(message->name, "keymap") == 0)
        close(arguments[1].h);
    else if (strcmp(message->name, "enter") == 0 && is_keyboard)
        wl_array_for_each (code, arguments[2].a)
            set_down(*code, *code, true);
    return 0;
}

// A seat has its devices only while someone has made them.
static void on_capabilities(UNUSED void *data, struct wl_seat *seat, uint32_t has)
{
    static struct wl_proxy *devices[2];
    for (int i = 0; i < 2; i++) {
        bool is_there = has & (i ? WL_SEAT_CAPABILITY_KEYBOARD : WL_SEAT_CAPABILITY_POINTER);
        if (is_there && !devices[i]) {
            devices[i] = i ? (void *)wl_seat_get_keyboard(seat) : (void *)wl_seat_get_pointer(seat);
            wl_proxy_add_dispatcher(devices[i], on_input, NULL, NULL);
        } else if (!is_there && devices[i]) {
            wl_proxy_destroy(devices[i]);
            devices[i] = NULL;
        }
    }
}

static void on_ping(UNUSED void *data, UNUSED struct xdg_wm_base *base, uint32_t serial)
{
    xdg_wm_base_pong(shell, serial);
}

static void on_global(UNUSED void *data, struct wl_registry *registry, uint32_t name,
                      const char *type, UNUSED uint32_t version)
{
    static const struct wl_seat_listener seats = {on_capabilities};
    static const struct xdg_wm_base_listener pings = {on_ping};
    if (strcmp(type, wl_compositor_interface.name) == 0) {
        compositor = wl_registry_bind(registry, name, &wl_compositor_interface, 1);
    } else if (strcmp(type, wl_shm_interface.name) == 0) {
        shm = wl_registry_bind(registry, name, &wl_shm_interface, 1);
    } else if (strcmp(type, wl_seat_interface.name) == 0) {
        wl_seat_add_listener(wl_registry_bind(registry, name, &wl_seat_interface, 1), &seats, NULL);
    } else if (strcmp(type, xdg_wm_base_interface.name) == 0) {
        shell = wl_registry_bind(registry, name, &xdg_wm_base_interface, 1);
        xdg_wm_base_add_listener(shell, &pings, NULL);
    }
}

static void on_global_remove(UNUSED void *data, UNUSED struct wl_registry *registry,
                             UNUSED uint32_t name)
{
}

static void on_size(UNUSED void *data, UNUSED struct xdg_toplevel *toplevel, int new_width,
                    int new_height, UNUSED struct wl_array *states)
{
    width = new_width ? new_width : width;
    height = new_height ? new_height : height;
}

static void on_configure(UNUSED void *data, struct xdg_surface *window, uint32_t serial)
{
    xdg_surface_ack_configure(window, serial);
    is_configured = true;
}

static void on_release(UNUSED void *data, struct wl_buffer *buffer)
{
    wl_buffer_destroy(buffer);
}

// A grey line runs down it.
static void draw(struct wl_surface *surface, bool is_white)
{
    static const struct wl_buffer_listener releases = {on_release};
    static int line;
    int stride = 4 * width, size = stride * height, fd = memfd_create("window", MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, size) < 0)
        err(1, "no memory");
    uint8_t *pixels = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    memset(pixels, is_white ? 0xff : 0, size);
    line = (line + 1) % height;
    memset(pixels + (size_t)line * stride, 0x80, stride);
    munmap(pixels, size);

    struct wl_shm_pool *pool = wl_shm_create_pool(shm, fd, size);
    struct wl_buffer *buffer =
        wl_shm_pool_create_buffer(pool, 0, width, height, stride, WL_SHM_FORMAT_XRGB8888);
    wl_shm_pool_destroy(pool);
    close(fd);
    wl_buffer_add_listener(buffer, &releases, NULL);
    wl_surface_attach(surface, buffer, 0, 0);
    wl_surface_damage(surface, 0, 0, width, height);
    wl_surface_commit(surface);
}

int main(int argc, char **argv)
{
    static const struct wl_registry_listener globals = {on_global, on_global_remove};
    static const struct xdg_surface_listener configures = {on_configure};
    static const struct xdg_toplevel_listener sizes = {on_size};
    if (argc != 2)
        errx(2, "usage: window KEY");
    unsigned long key = strtoul(argv[1], NULL, 10) % KEY_CNT;
    setvbuf(stdout, NULL, _IOLBF, 0);
    struct wl_display *display = wl_display_connect(NULL);
    if (!display)
        err(1, "no Wayland desktop");
    wl_registry_add_listener(wl_display_get_registry(display), &globals, NULL);
    wl_display_roundtrip(display);
    struct wl_surface *surface = wl_compositor_create_surface(compositor);
    struct xdg_surface *window = xdg_wm_base_get_xdg_surface(shell, surface);
    xdg_surface_add_listener(window, &configures, NULL);
    struct xdg_toplevel *toplevel = xdg_surface_get_toplevel(window);
    xdg_toplevel_add_listener(toplevel, &sizes, NULL);
    xdg_toplevel_set_maximized(toplevel); // Mutter 43 can lose a full-screen one with its monitor
    wl_surface_commit(surface);
    while (wl_display_roundtrip(display) >= 0) {
        if (is_configured)
            draw(surface, is_down[key]);
        wl_display_flush(display);
        usleep(20000);
    }
    return 0;
}
