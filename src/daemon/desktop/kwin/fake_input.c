#include "daemon/desktop/kwin/fake_input.h"

#include <kwin-protocol.h>
#include <linux/sockios.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/clock.h"
#include "daemon/input/keysyms.h"

#define DRAIN_LIMIT (500 * MILLISECOND)

enum {
    VERSION_WITH_KEYS = 4,
    VERSION_THAT_RELEASES = 5, // of Plasma 6, which lets go of what a client has held
    HELD_KINDS = 1 << INPUT_KEY | 1 << INPUT_KEYSYM | 1 << INPUT_BUTTON | 1 << INPUT_TOUCH,
    NOTCH = 15, // as a mouse's
};

struct fake_input {
    struct injector base;
    struct wayland_display *display;
    const struct ei_monitor *monitor;
    const uint32_t *layout;
    struct org_kde_kwin_fake_input *proxy;
    uint64_t fingers; // a bit for each that is down

    struct wl_seat *seat;
    struct wl_keyboard *keyboard;
    struct keysyms *keysyms;
    struct chord chord;
    struct org_kde_kwin_keystate *locks;
    bool caps_lock, num_lock;
};

static void send_key(struct fake_input *input, const struct input_event *event)
{
    keysyms_follow(input->keysyms, event);
    org_kde_kwin_fake_input_keyboard_key(input->proxy, event->code, event->pressed);
}

static void send_keysym(struct fake_input *input, const struct input_event *event)
{
    struct input_event keys[KEYSYM_KEYS_MAX];
    keysyms_set_layout(input->keysyms, *input->layout);
    int count = keysyms_translate(input->keysyms, &input->chord, event, keys);
    for (int i = 0; i < count; i++)
        send_key(input, &keys[i]);
}

static void set_lock(struct fake_input *input, const struct input_event *event)
{
    bool *is_on = event->code == KEY_CAPSLOCK ? &input->caps_lock : &input->num_lock;
    if (*is_on != event->pressed) {
        org_kde_kwin_fake_input_keyboard_key(input->proxy, event->code, true);
        org_kde_kwin_fake_input_keyboard_key(input->proxy, event->code, false);
    }
    *is_on = event->pressed;
    keysyms_follow(input->keysyms, event);
}

// A value of 0 ends a touchpad's scrolling.
static void scroll(struct fake_input *input, double x, double y)
{
    if (x != 0 || y == 0)
        org_kde_kwin_fake_input_axis(input->proxy, WL_POINTER_AXIS_HORIZONTAL_SCROLL,
                                     wl_fixed_from_double(x));
    if (y != 0 || x == 0)
        org_kde_kwin_fake_input_axis(input->proxy, WL_POINTER_AXIS_VERTICAL_SCROLL,
                                     wl_fixed_from_double(y));
}

static void send_place(struct fake_input *input, const struct input_event *event)
{
    wl_fixed_t x = wl_fixed_from_double(input->monitor->x + event->x),
               y = wl_fixed_from_double(input->monitor->y + event->y);
    if (event->kind == INPUT_POINTER_TO) {
        org_kde_kwin_fake_input_pointer_motion_absolute(input->proxy, x, y);
        return;
    }
    uint64_t bit = UINT64_C(1) << event->code;
    if (!event->pressed)
        org_kde_kwin_fake_input_touch_up(input->proxy, event->code);
    else if (input->fingers & bit)
        org_kde_kwin_fake_input_touch_motion(input->proxy, event->code, x, y);
    else
        org_kde_kwin_fake_input_touch_down(input->proxy, event->code, x, y);
    org_kde_kwin_fake_input_touch_frame(input->proxy);
    input->fingers = event->pressed ? input->fingers | bit : input->fingers & ~bit;
}

static bool send_event(struct injector *base, const struct input_event *event)
{
    struct fake_input *input = (struct fake_input *)base;
    bool is_release = HELD_KINDS & 1U << event->kind && !event->pressed;
    if (!is_release && !wayland_display_flush(input->display))
        return false;
    if (event->kind == INPUT_KEY)
        send_key(input, event);
    else if (event->kind == INPUT_KEYSYM)
        send_keysym(input, event);
    else if (event->kind == INPUT_LOCK)
        set_lock(input, event);
    else if (event->kind == INPUT_BUTTON)
        org_kde_kwin_fake_input_button(input->proxy, event->code, event->pressed);
    else if (event->kind == INPUT_POINTER_BY)
        org_kde_kwin_fake_input_pointer_motion(input->proxy, wl_fixed_from_double(event->x),
                                               wl_fixed_from_double(event->y));
    else if (event->kind == INPUT_POINTER_TO || event->kind == INPUT_TOUCH)
        send_place(input, event);
    else if (event->kind == INPUT_WHEEL_SMOOTH)
        scroll(input, event->x, event->y);
    else
        scroll(input, event->x * NOTCH, event->y * NOTCH);
    return true;
}

static void on_lock(void *data, UNUSED struct org_kde_kwin_keystate *locks, uint32_t key,
                    uint32_t state)
{
    struct fake_input *input = data;
    if (key == ORG_KDE_KWIN_KEYSTATE_KEY_CAPS_LOCK)
        input->caps_lock = state == ORG_KDE_KWIN_KEYSTATE_STATE_LOCKED;
    else if (key == ORG_KDE_KWIN_KEYSTATE_KEY_NUM_LOCK)
        input->num_lock = state == ORG_KDE_KWIN_KEYSTATE_STATE_LOCKED;
}

// With no window, only the keymap comes.
static int on_keyboard(UNUSED const void *unused, void *keyboard, UNUSED uint32_t opcode,
                       const struct wl_message *event, union wl_argument *arguments)
{
    struct fake_input *input = wl_proxy_get_user_data(keyboard);
    if (strcmp(event->name, "keymap") == 0) {
        keysyms_destroy(input->keysyms);
        input->keysyms = keysyms_create(arguments[1].h, arguments[2].u);
        close(arguments[1].h);
    }
    return 0;
}

static void on_capabilities(void *data, struct wl_seat *seat, uint32_t capabilities)
{
    struct fake_input *input = data;
    if (capabilities & WL_SEAT_CAPABILITY_KEYBOARD && !input->keyboard) {
        input->keyboard = wl_seat_get_keyboard(seat);
        wl_proxy_add_dispatcher((struct wl_proxy *)input->keyboard, on_keyboard, NULL, input);
    }
}

// A compositor drops what it has not read from a client that has gone, such as the last releases.
static void drain(struct wayland_display *display)
{
    int unread = 0;
    wayland_display_flush(display);
    for (int64_t until = clock_now() + DRAIN_LIMIT;
         ioctl(wl_display_get_fd(display->proxy), SIOCOUTQ, &unread) == 0 && unread > 0 &&
         clock_now() < until;)
        usleep(1000);
}

static void destroy(struct injector *base)
{
    struct fake_input *input = (struct fake_input *)base;
    if (wayland_version(input->display, org_kde_kwin_fake_input_interface.name) <
        VERSION_THAT_RELEASES)
        drain(input->display);
    wayland_forget(input->proxy);
    wayland_forget(input->keyboard);
    wayland_forget(input->seat);
    wayland_forget(input->locks);
    keysyms_destroy(input->keysyms);
    free(input);
}

static const struct injector_type type = {
    .kinds = 1 << INPUT_KEY | 1 << INPUT_KEYSYM | 1 << INPUT_LOCK | 1 << INPUT_BUTTON |
             1 << INPUT_POINTER_TO | 1 << INPUT_POINTER_BY | 1 << INPUT_WHEEL_STEPS |
             1 << INPUT_WHEEL_SMOOTH | 1 << INPUT_WHEEL_FINE | 1 << INPUT_TOUCH,
    .send = send_event,
    .destroy = destroy,
};

struct injector *fake_input_create(struct wayland_display *display,
                                   const struct ei_monitor *monitor, const uint32_t *layout)
{
    static const struct wl_seat_listener seat_listener = {.capabilities = on_capabilities};
    static const struct org_kde_kwin_keystate_listener locks_listener = {on_lock};
    if (wayland_version(display, org_kde_kwin_fake_input_interface.name) < VERSION_WITH_KEYS)
        return NULL;
    struct fake_input *input = NEW(struct fake_input);
    *input = (struct fake_input){
        .base.type = &type, .display = display, .monitor = monitor, .layout = layout};
    input->proxy = wayland_bind(display, &org_kde_kwin_fake_input_interface, VERSION_WITH_KEYS);
    org_kde_kwin_fake_input_authenticate(input->proxy, "punktd", "Remote control");
    input->seat = wayland_bind(display, &wl_seat_interface, 1);
    if (input->seat)
        wl_seat_add_listener(input->seat, &seat_listener, input);
    input->locks = wayland_bind(display, &org_kde_kwin_keystate_interface, 1);
    if (input->locks) {
        org_kde_kwin_keystate_add_listener(input->locks, &locks_listener, input);
        org_kde_kwin_keystate_fetch_states(input->locks);
    }
    input->base.lacks = !input->locks << INPUT_LOCK;
    return &input->base;
}
