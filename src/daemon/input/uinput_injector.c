#include "daemon/input/uinput_injector.h"

#include <math.h>
#include <xkbcommon/xkbcommon.h>

#include "daemon/input/console.h"
#include "daemon/input/uinput.h"

enum {
    PLACE_MAX = 32767,
    PLACES_A_MILLIMETRE = 100, // libinput ignores a tablet that has no size
    PRESSURE_MAX = 4095,
    TILT_MAX = 90,
    TILT_A_RADIAN = 57,
    NOTCH = 120, // in the kernel's fine steps
    PIXELS_A_NOTCH = 10,
    XKB_OFFSET = 8, // of its key codes from the kernel's
};

#define PLACED_KINDS (1U << INPUT_POINTER_TO | 1U << INPUT_TOUCH | 1U << INPUT_PEN)

enum device {
    KEYBOARD,
    MOUSE,
    POINTER, // libinput wants moves to a place apart from moves by a distance
    TOUCHSCREEN,
    PEN,
    DEVICE_COUNT
};

// What is too little to be sent yet, on one axis.
struct remainder {
    double pixels, fine_steps;
    int notch;
};

struct uinput_injector {
    struct injector base;
    const struct size *area;
    struct libevdev_uinput *devices[DEVICE_COUNT];
    struct xkb_keymap *keymap;
    struct remainder x, y;
    uint64_t fingers; // a bit for each that is down
    uint16_t touches; // so far
};

static void put(struct libevdev_uinput *device, unsigned type, unsigned code, int value)
{
    libevdev_uinput_write_event(device, type, code, value);
}

static bool report(struct libevdev_uinput *device)
{
    return libevdev_uinput_write_event(device, EV_SYN, SYN_REPORT, 0) == 0;
}

static bool send_key(struct libevdev_uinput *device, unsigned code, bool pressed)
{
    put(device, EV_KEY, code, pressed);
    return report(device);
}

static void add_keys(struct libevdev *description, unsigned first, unsigned last)
{
    for (unsigned code = first; code <= last; code++)
        libevdev_enable_event_code(description, EV_KEY, code, NULL);
}

static void add_places(struct libevdev *description, unsigned x, unsigned y)
{
    uinput_add_axis(description, x, 0, PLACE_MAX, PLACES_A_MILLIMETRE);
    uinput_add_axis(description, y, 0, PLACE_MAX, PLACES_A_MILLIMETRE);
}

// udev tells what a device is by the keys and axes that it has.
static struct libevdev *describe(enum device device)
{
    static const char *const names[] = {"punktd keyboard", "punktd mouse", "punktd pointer",
                                        "punktd touchscreen", "punktd pen"};
    static const uint16_t motions[] = {
        REL_X, REL_Y, REL_WHEEL, REL_HWHEEL, REL_WHEEL_HI_RES, REL_HWHEEL_HI_RES};
    struct libevdev *description = uinput_describe(names[device]);
    if (device >= POINTER)
        add_places(description, ABS_X, ABS_Y);
    if (device >= TOUCHSCREEN) {
        libevdev_enable_property(description, INPUT_PROP_DIRECT);
        add_keys(description, BTN_TOUCH, BTN_TOUCH);
    }
    switch (device) {
    case KEYBOARD:
        add_keys(description, KEY_ESC, KEY_MICMUTE);
        break;
    case MOUSE:
        for (size_t i = 0; i < ARRAY_SIZE(motions); i++)
            libevdev_enable_event_code(description, EV_REL, motions[i], NULL);
        add_keys(description, BTN_LEFT, BTN_TASK);
        break;
    case POINTER: // with any other buttons than these, the kernel makes a joystick of it too
        add_keys(description, BTN_LEFT, BTN_MIDDLE);
        break;
    case TOUCHSCREEN:
        add_places(description, ABS_MT_POSITION_X, ABS_MT_POSITION_Y);
        uinput_add_axis(description, ABS_MT_SLOT, 0, INJECTOR_HELD_MAX - 1, 0);
        uinput_add_axis(description, ABS_MT_TRACKING_ID, 0, UINT16_MAX, 0);
        break;
    default:
        add_keys(description, BTN_TOOL_PEN, BTN_TOOL_RUBBER);
        add_keys(description, BTN_STYLUS3, BTN_STYLUS2);
        uinput_add_axis(description, ABS_PRESSURE, 0, PRESSURE_MAX, 0);
        uinput_add_axis(description, ABS_TILT_X, -TILT_MAX, TILT_MAX, TILT_A_RADIAN);
        uinput_add_axis(description, ABS_TILT_Y, -TILT_MAX, TILT_MAX, TILT_A_RADIAN);
        break;
    }
    return description;
}

// The desktop's own layout cannot be asked for, so this goes by XKB_DEFAULT_LAYOUT, as compositors
// with no setting do. Of a key's four levels, Shift chooses the odd ones and AltGr the upper two.
static bool send_keysym(struct uinput_injector *injector, uint32_t keysym, bool pressed)
{
    struct libevdev_uinput *keyboard = injector->devices[KEYBOARD];
    for (unsigned level = 0; injector->keymap && level < 4; level++) {
        for (unsigned key = KEY_ESC; key <= KEY_COMPOSE; key++) {
            const xkb_keysym_t *keysyms;
            if (xkb_keymap_key_get_syms_by_level(injector->keymap, key + XKB_OFFSET, 0, level,
                                                 &keysyms) != 1 ||
                keysyms[0] != keysym)
                continue;
            if (!pressed)
                send_key(keyboard, key, false);
            if (level & 1)
                send_key(keyboard, KEY_LEFTSHIFT, pressed);
            if (level & 2)
                send_key(keyboard, KEY_RIGHTALT, pressed);
            return !pressed || send_key(keyboard, key, true);
        }
    }
    return false;
}

static int take_whole(double *left, double more)
{
    int whole = (int)lround(*left + more);
    *left += more - whole;
    return whole;
}

static bool send_motion(struct uinput_injector *injector, double x, double y)
{
    struct libevdev_uinput *mouse = injector->devices[MOUSE];
    put(mouse, EV_REL, REL_X, take_whole(&injector->x.pixels, x));
    put(mouse, EV_REL, REL_Y, take_whole(&injector->y.pixels, y));
    return report(mouse);
}

static void put_wheel(struct libevdev_uinput *mouse, unsigned coarse, unsigned fine,
                      struct remainder *left, double notches)
{
    int steps = take_whole(&left->fine_steps, notches * NOTCH);
    left->notch += steps;
    put(mouse, EV_REL, fine, steps);
    put(mouse, EV_REL, coarse, left->notch / NOTCH);
    left->notch %= NOTCH;
}

// The kernel's wheel counts upwards.
static bool send_wheel(struct uinput_injector *injector, double x, double y)
{
    struct libevdev_uinput *mouse = injector->devices[MOUSE];
    put_wheel(mouse, REL_HWHEEL, REL_HWHEEL_HI_RES, &injector->x, x);
    put_wheel(mouse, REL_WHEEL, REL_WHEEL_HI_RES, &injector->y, -y);
    return report(mouse);
}

static void put_place(const struct uinput_injector *injector, enum device device, unsigned x,
                      const struct input_event *event)
{
    const struct size *area = injector->area;
    put(injector->devices[device], EV_ABS, x, (int)(event->x * (PLACE_MAX + 1) / area->width));
    put(injector->devices[device], EV_ABS, x + 1, (int)(event->y * (PLACE_MAX + 1) / area->height));
}

static bool send_touch(struct uinput_injector *injector, const struct input_event *event)
{
    struct libevdev_uinput *screen = injector->devices[TOUCHSCREEN];
    uint64_t bit = UINT64_C(1) << event->code;
    put(screen, EV_ABS, ABS_MT_SLOT, (int)event->code);
    if (!event->pressed || !(injector->fingers & bit))
        put(screen, EV_ABS, ABS_MT_TRACKING_ID, event->pressed ? injector->touches++ : -1);
    if (event->pressed)
        put_place(injector, TOUCHSCREEN, ABS_MT_POSITION_X, event);
    injector->fingers = event->pressed ? injector->fingers | bit : injector->fingers & ~bit;
    return send_key(screen, BTN_TOUCH, injector->fingers);
}

// Desktops show settings for a tablet, so there is one only for those who use it.
static bool send_pen(struct uinput_injector *injector, const struct input_event *event)
{
    struct error ignored;
    if (!injector->devices[PEN])
        injector->devices[PEN] = uinput_create(describe(PEN), &ignored);
    struct libevdev_uinput *pen = injector->devices[PEN];
    if (!pen)
        return false;
    uint32_t bits = event->pressed ? event->code : 0;
    // libinput goes by the pressure alone, which some pens do not know.
    double pressure = event->pen.pressure > 0 ? event->pen.pressure : 0.5;
    if (event->pressed)
        put_place(injector, PEN, ABS_X, event);
    put(pen, EV_ABS, ABS_PRESSURE, bits & PEN_TOUCHES ? (int)lround(pressure * PRESSURE_MAX) : 0);
    put(pen, EV_ABS, ABS_TILT_X, (int)lround(event->pen.tilt_x));
    put(pen, EV_ABS, ABS_TILT_Y, (int)lround(event->pen.tilt_y));
    put(pen, EV_KEY, BTN_TOOL_PEN, event->pressed && !(bits & PEN_ERASER));
    put(pen, EV_KEY, BTN_TOOL_RUBBER, !!(bits & PEN_ERASER));
    put(pen, EV_KEY, BTN_STYLUS, !!(bits & PEN_BUTTON_1));
    put(pen, EV_KEY, BTN_STYLUS2, !!(bits & PEN_BUTTON_2));
    put(pen, EV_KEY, BTN_STYLUS3, !!(bits & PEN_BUTTON_3));
    return send_key(pen, BTN_TOUCH, bits & PEN_TOUCHES);
}

static bool is_release(const struct input_event *event)
{
    unsigned held_kinds =
        1 << INPUT_KEY | 1 << INPUT_KEYSYM | 1 << INPUT_BUTTON | 1 << INPUT_TOUCH | 1 << INPUT_PEN;
    return held_kinds & 1U << event->kind && !event->pressed;
}

static bool send_event(struct injector *base, const struct input_event *event)
{
    struct uinput_injector *injector = (struct uinput_injector *)base;
    struct error ignored;
    if (!is_release(event) && !console_shows_our_desktop(&ignored))
        return false;
    switch (event->kind) {
    case INPUT_KEY:
        return send_key(injector->devices[KEYBOARD], event->code, event->pressed);
    case INPUT_KEYSYM:
        return send_keysym(injector, event->code, event->pressed);
    case INPUT_BUTTON:
        return send_key(injector->devices[MOUSE], event->code, event->pressed);
    case INPUT_POINTER_BY:
        return send_motion(injector, event->x, event->y);
    case INPUT_POINTER_TO:
        put_place(injector, POINTER, ABS_X, event);
        return report(injector->devices[POINTER]);
    case INPUT_WHEEL_STEPS:
    case INPUT_WHEEL_FINE:
        return send_wheel(injector, event->x, event->y);
    case INPUT_WHEEL_SMOOTH:
        return send_wheel(injector, event->x / PIXELS_A_NOTCH, event->y / PIXELS_A_NOTCH);
    case INPUT_TOUCH:
        return send_touch(injector, event);
    case INPUT_PEN:
        return send_pen(injector, event);
    default:
        return false;
    }
}

static void destroy(struct injector *base)
{
    struct uinput_injector *injector = (struct uinput_injector *)base;
    for (int i = 0; i < DEVICE_COUNT; i++)
        libevdev_uinput_destroy(injector->devices[i]);
    xkb_keymap_unref(injector->keymap);
    free(injector);
}

static const struct injector_type type = {
    .kinds = ~(1U << INPUT_LOCK | 1U << INPUT_TEXT), .send = send_event, .destroy = destroy};

// They are made at once, as the desktop misses what comes before it has opened them.
static bool add_devices(struct uinput_injector *injector, struct error *error)
{
    struct xkb_context *context = xkb_context_new(XKB_CONTEXT_NO_FLAGS);
    if (context)
        injector->keymap = xkb_keymap_new_from_names(context, NULL, XKB_KEYMAP_COMPILE_NO_FLAGS);
    xkb_context_unref(context);
    enum device last = injector->base.lacks & PLACED_KINDS ? MOUSE : TOUCHSCREEN;
    for (enum device device = KEYBOARD; device <= last; device++) {
        injector->devices[device] = uinput_create(describe(device), error);
        if (!injector->devices[device])
            return false;
    }
    return true;
}

struct injector *uinput_injector_create(enum uinput_devices devices, const struct size *area,
                                        struct error *error)
{
    if (!console_shows_our_desktop(error) || !uinput_is_usable(error))
        return NULL;
    struct uinput_injector *injector = NEW(struct uinput_injector);
    *injector = (struct uinput_injector){.base.type = &type, .area = area};
    if (devices == UINPUT_PEN)
        injector->base.lacks = ~(1U << INPUT_PEN);
    if (console_monitors() > 1)
        injector->base.lacks |= PLACED_KINDS;
    if (devices == UINPUT_PEN || add_devices(injector, error))
        return &injector->base;
    destroy(&injector->base);
    return NULL;
}
