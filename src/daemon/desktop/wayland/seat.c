#include "daemon/desktop/wayland/seat.h"

#include <string.h>

#include "base/util.h"

// A listener would need a function for each of the keyboard's other events too.
static int on_keyboard_event(UNUSED const void *listener, void *keyboard, UNUSED uint32_t opcode,
                             const struct wl_message *event, union wl_argument *arguments)
{
    struct wayland_seat *seat = wl_proxy_get_user_data(keyboard);
    if (strcmp(event->name, "keymap") != 0)
        return 0;
    if (arguments[0].u == WL_KEYBOARD_KEYMAP_FORMAT_XKB_V1)
        seat->keymap_changed(seat->data, arguments[1].h, arguments[2].u);
    close(arguments[1].h);
    return 0;
}

static void on_capabilities(void *data, struct wl_seat *proxy, uint32_t capabilities)
{
    struct wayland_seat *seat = data;
    if (!(capabilities & WL_SEAT_CAPABILITY_KEYBOARD)) {
        wayland_forget(seat->keyboard);
        seat->keyboard = NULL;
        seat->had_no_keyboard = true;
    } else if (!seat->keyboard) {
        seat->keyboard = wl_seat_get_keyboard(proxy);
        wl_proxy_add_dispatcher((struct wl_proxy *)seat->keyboard, on_keyboard_event, NULL, seat);
        if (seat->had_no_keyboard && seat->keyboard_added)
            seat->keyboard_added(seat->data);
    }
}

void wayland_seat_init(struct wayland_seat *seat, struct wayland_display *display)
{
    static const struct wl_seat_listener listener = {.capabilities = on_capabilities};
    seat->proxy = wayland_bind(display, &wl_seat_interface, 1);
    if (seat->proxy)
        wl_seat_add_listener(seat->proxy, &listener, seat);
}

void wayland_seat_finish(struct wayland_seat *seat)
{
    wayland_forget(seat->keyboard);
    wayland_forget(seat->proxy);
}
