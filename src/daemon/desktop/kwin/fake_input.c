#include "daemon/desktop/kwin/fake_input.h"

#include <kwin-protocol.h>
#include <string.h>

#include "base/clock.h"
#include "daemon/desktop/wayland/seat.h"
#include "daemon/input/keysyms.h"

#define DRAIN_LIMIT (500 * MILLISECOND)

enum {
    VERSION_WITH_KEYS = 4,
    VERSION_THAT_RELEASES = 5, // of Plasma 6, which lets go of what a client has held
    NOTCH = 15,                // as a mouse's
};

struct fake_input {
    struct injector base;
    struct wayland_display *display;
    const struct ei_monitor *monitor;
    const uint32_t *layout;
    struct org_kde_kwin_fake_input *proxy;
    uint64_t fingers; // a bit for each that is down

    struct wayland_seat seat;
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
    if (!input_is_release(event) && !wayland_display_flush(input->display))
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

static void on_keymap(void *data, int fd, size_t size)
{
    struct fake_input *input = data;
    keysyms_destroy(input->keysyms);
    input->keysyms = keysyms_create(fd, size);
}

static void destroy(struct injector *base)
{
    struct fake_input *input = (struct fake_input *)base;
    if (wayland_version(input->display, org_kde_kwin_fake_input_interface.name) <
        VERSION_THAT_RELEASES)
        wayland_display_drain(input->display, DRAIN_LIMIT);
    wayland_forget(input->proxy);
    wayland_seat_finish(&input->seat);
    wayland_forget(input->locks);
    keysyms_destroy(input->keysyms);
    free(input);
}

static const struct injector_type type = {
    .kinds = USUAL_KINDS | 1 << INPUT_WHEEL_FINE | 1 << INPUT_TOUCH,
    .send = send_event,
    .destroy = destroy,
};

struct injector *fake_input_create(struct wayland_display *display,
                                   const struct ei_monitor *monitor, const uint32_t *layout)
{
    static const struct org_kde_kwin_keystate_listener locks_listener = {on_lock};
    if (wayland_version(display, org_kde_kwin_fake_input_interface.name) < VERSION_WITH_KEYS)
        return NULL;
    struct fake_input *input = NEW(struct fake_input);
    *input = (struct fake_input){
        .base.type = &type, .display = display, .monitor = monitor, .layout = layout};
    input->proxy = wayland_bind(display, &org_kde_kwin_fake_input_interface, VERSION_WITH_KEYS);
    org_kde_kwin_fake_input_authenticate(input->proxy, "punktd", "Remote control");
    input->seat = (struct wayland_seat){on_keymap, .data = input};
    wayland_seat_init(&input->seat, display);
    input->locks = wayland_bind(display, &org_kde_kwin_keystate_interface, 1);
    if (input->locks) {
        org_kde_kwin_keystate_add_listener(input->locks, &locks_listener, input);
        org_kde_kwin_keystate_fetch_states(input->locks);
    }
    input->base.lacks = !input->locks << INPUT_LOCK;
    return &input->base;
}
