#include "daemon/desktop/remote/injector.h"

#include <math.h>

#include "base/clock.h"

#define NEW_DEVICE_DELAY (250 * MILLISECOND)
#define OFF_SCREEN (-1e5)

enum {
    STEPS_MAX = 100, // the compositor makes an event of each
    AXIS_VERTICAL = 0,
    AXIS_HORIZONTAL = 1,
    MUTTER_AXIS_FINISH = 1,
    MUTTER_AXIS_WHEEL = 2,
    MUTTER_NOTCH = 10,
    MUTTER_FINGERS = 32,
    KDE_NOTCH = 15,
    LOCK_UNKNOWN = -1,
};

struct dbus_injector {
    struct injector base;
    struct remote *remote;
    struct input_event motion; // the last one that was queued
    int caps_lock, num_lock;   // Mutter tells their state; the portal does not
    uint64_t fingers;          // a bit for each that is down
    bool has_touched;
    sd_bus_slot *locks_match, *locks_call;
};

static sd_bus_message *new_call(const struct remote *remote, const char *method)
{
    sd_bus_message *call = remote_new_call(remote, REMOTE_INPUT, method);
    if (remote->is_portal && sd_bus_message_append(call, "a{sv}", 0) < 0)
        return sd_bus_message_unref(call);
    return call;
}

static bool send_press(struct remote *remote, enum input_kind kind, uint32_t code, bool pressed)
{
    static const struct {
        const char *method, *mutter_types;
    } calls[] = {
        [INPUT_KEY] = {"NotifyKeyboardKeycode", "ub"},
        [INPUT_KEYSYM] = {"NotifyKeyboardKeysym", "ub"},
        [INPUT_BUTTON] = {"NotifyPointerButton", "ib"},
    };
    return remote_queue(remote, pressed ? CALL_ORDINARY : CALL_ESSENTIAL,
                        new_call(remote, calls[kind].method),
                        remote->is_portal ? "iu" : calls[kind].mutter_types, code, pressed);
}

static bool tap(struct remote *remote, uint32_t code)
{
    return send_press(remote, INPUT_KEY, code, true) && send_press(remote, INPUT_KEY, code, false);
}

static bool set_lock(struct dbus_injector *injector, uint32_t code, bool on)
{
    int *state = code == KEY_CAPSLOCK ? &injector->caps_lock : &injector->num_lock;
    if (*state != LOCK_UNKNOWN && *state != on && tap(injector->remote, code))
        *state = on;
    return *state == on;
}

static bool queue_motion(struct remote *remote, const struct input_event *event)
{
    const char *relative =
        remote->is_portal ? "NotifyPointerMotion" : "NotifyPointerMotionRelative";
    if (event->kind == INPUT_POINTER_BY)
        return remote_queue(remote, CALL_REVOCABLE, new_call(remote, relative), "dd", event->x,
                            event->y);
    sd_bus_message *call = new_call(remote, "NotifyPointerMotionAbsolute");
    if (remote->is_portal)
        return remote_queue(remote, CALL_REVOCABLE, call, "udd", remote->node, event->x, event->y);
    return remote_queue(remote, CALL_REVOCABLE, call, "sdd", remote->stream, event->x, event->y);
}

// A motion that still waits is merged into the next of its kind.
static bool send_motion(struct dbus_injector *injector, struct input_event event)
{
    if (event.kind == injector->motion.kind && remote_revoke(injector->remote) &&
        event.kind == INPUT_POINTER_BY) {
        event.x += injector->motion.x;
        event.y += injector->motion.y;
    }
    if (!queue_motion(injector->remote, &event))
        return false;
    injector->motion = event;
    return true;
}

// KDE's portal (5.27 to 6.7) hands the steps to KWin as pixels.
static bool send_steps(struct remote *remote, uint32_t axis, double notches)
{
    int32_t steps = clamp_int((int)lround(notches), -STEPS_MAX, STEPS_MAX);
    return steps == 0 ||
           remote_queue(remote, CALL_ORDINARY, new_call(remote, "NotifyPointerAxisDiscrete"), "ui",
                        axis, remote->is_kde ? steps * KDE_NOTCH : steps);
}

// KDE's portal negates `y`.
static bool send_scroll(struct remote *remote, double x, double y)
{
    bool finish = x == 0 && y == 0;
    sd_bus_message *call = remote_new_call(remote, REMOTE_INPUT, "NotifyPointerAxis");
    if (remote->is_portal)
        return remote_queue(remote, CALL_ORDINARY, call, "a{sv}dd", 1, "finish", "b", finish, x,
                            remote->is_kde ? -y : y);
    return remote_queue(remote, CALL_ORDINARY, call, "ddu", x, y, finish ? MUTTER_AXIS_FINISH : 0);
}

// Only Mutter can be told that it is a wheel.
static bool send_fine_scroll(struct remote *remote, double x, double y)
{
    return remote_queue(remote, CALL_ORDINARY, new_call(remote, "NotifyPointerAxis"), "ddu",
                        x * MUTTER_NOTCH, y * MUTTER_NOTCH, MUTTER_AXIS_WHEEL);
}

static bool place_finger(struct remote *remote, const char *method, uint32_t finger, double x,
                         double y)
{
    sd_bus_message *call = new_call(remote, method);
    if (remote->is_portal)
        return remote_queue(remote, CALL_ORDINARY, call, "uudd", remote->node, finger, x, y);
    return remote_queue(remote, CALL_ORDINARY, call, "sudd", remote->stream, finger, x, y);
}

static bool lift_finger(struct remote *remote, uint32_t finger)
{
    return remote_queue(remote, CALL_ESSENTIAL, new_call(remote, "NotifyTouchUp"), "u", finger);
}

// Mutter makes its touchscreen with the first touch, and applications need a moment to hear of it.
// Making it any sooner would bring GNOME's keyboard onto the screen of those who never touch.
static void add_touchscreen(struct remote *remote)
{
    if (place_finger(remote, "NotifyTouchDown", 0, OFF_SCREEN, OFF_SCREEN))
        lift_finger(remote, 0);
    remote_pause(remote, NEW_DEVICE_DELAY);
}

static bool send_touch(struct dbus_injector *injector, const struct input_event *event)
{
    struct remote *remote = injector->remote;
    uint64_t bit = UINT64_C(1) << event->code;
    if (!event->pressed) {
        injector->fingers &= ~bit;
        return lift_finger(remote, event->code);
    }
    if (!injector->has_touched && !remote->is_portal)
        add_touchscreen(remote);
    injector->has_touched = true;
    const char *method = injector->fingers & bit ? "NotifyTouchMotion" : "NotifyTouchDown";
    if (event->code >= MUTTER_FINGERS ||
        !place_finger(remote, method, event->code, event->x, event->y))
        return false;
    injector->fingers |= bit;
    return true;
}

static bool send_event(struct injector *base, const struct input_event *event)
{
    struct dbus_injector *injector = (struct dbus_injector *)base;
    struct remote *remote = injector->remote;
    switch (event->kind) {
    case INPUT_KEY:
    case INPUT_KEYSYM:
    case INPUT_BUTTON:
        return send_press(remote, event->kind, event->code, event->pressed);
    case INPUT_LOCK:
        return set_lock(injector, event->code, event->pressed);
    case INPUT_POINTER_TO:
    case INPUT_POINTER_BY:
        return send_motion(injector, *event);
    case INPUT_WHEEL_STEPS:
        return send_steps(remote, AXIS_HORIZONTAL, event->x) &&
               send_steps(remote, AXIS_VERTICAL, event->y);
    case INPUT_WHEEL_SMOOTH:
        return send_scroll(remote, event->x, event->y);
    case INPUT_WHEEL_FINE:
        return send_fine_scroll(remote, event->x, event->y);
    case INPUT_TOUCH:
        return send_touch(injector, event);
    default:
        return false;
    }
}

static int on_locks(sd_bus_message *message, void *data, UNUSED sd_bus_error *error)
{
    struct dbus_injector *injector = data;
    const struct bus_key keys[] = {{"CapsLockState", "b", &injector->caps_lock},
                                   {"NumLockState", "b", &injector->num_lock},
                                   {0}};
    bus_read_keys(message, keys);
    return 0;
}

static int on_locks_changed(sd_bus_message *signal, void *data, sd_bus_error *error)
{
    return sd_bus_message_skip(signal, "s") < 0 ? 0 : on_locks(signal, data, error);
}

static void watch_locks(struct dbus_injector *injector)
{
    const struct remote *remote = injector->remote;
    if (sd_bus_match_signal_async(remote->bus, &injector->locks_match, MUTTER_REMOTE_DESKTOP,
                                  remote->session, BUS_PROPERTIES, "PropertiesChanged",
                                  on_locks_changed, NULL, injector) >= 0)
        sd_bus_call_method_async(remote->bus, &injector->locks_call, MUTTER_REMOTE_DESKTOP,
                                 remote->session, BUS_PROPERTIES, "GetAll", on_locks, injector, "s",
                                 MUTTER_REMOTE_DESKTOP ".Session");
}

static void destroy(struct injector *base)
{
    struct dbus_injector *injector = (struct dbus_injector *)base;
    sd_bus_slot_unref(injector->locks_match);
    sd_bus_slot_unref(injector->locks_call);
    free(injector);
}

static const struct injector_type type = {
    .kinds = USUAL_KINDS | 1 << INPUT_WHEEL_FINE | 1 << INPUT_TOUCH,
    .send = send_event,
    .destroy = destroy,
};

static struct injector *create_caller(struct remote *remote)
{
    struct dbus_injector *injector = NEW(struct dbus_injector);
    *injector = (struct dbus_injector){
        .base.type = &type, .remote = remote, .caps_lock = LOCK_UNKNOWN, .num_lock = LOCK_UNKNOWN};
    injector->base.lacks = remote->is_portal << INPUT_WHEEL_FINE | remote->lacks_touch
                                                                       << INPUT_TOUCH;
    if (!remote->is_portal) {
        watch_locks(injector);
        // Mutter makes a keyboard or a pointer only with its first event, which applications miss
        // as they have yet to hear of the device. So the first ones are without effect.
        tap(remote, KEY_UNKNOWN);
        send_motion(injector, (struct input_event){.kind = INPUT_POINTER_BY});
    }
    return &injector->base;
}

static sd_bus_message *new_ei_request(void *data)
{
    sd_bus_message *call = remote_new_call(data, REMOTE_INPUT, "ConnectToEIS");
    return sd_bus_message_append(call, "a{sv}", 0) < 0 ? sd_bus_message_unref(call) : call;
}

static struct ei_monitor get_monitor(void *data)
{
    return ((struct remote *)data)->monitor;
}

static bool is_busy(void *data)
{
    return remote_is_busy(data);
}

static void restart(void *data)
{
    struct remote *remote = data;
    remote->restart(remote->data);
}

// Once libei is connected, the portal refuses input by D-Bus. Mutter takes both, and only its D-Bus
// calls know the active layout, the locks, and a touchpad from a wheel.
struct injector *dbus_injector_create(struct remote *remote)
{
    unsigned mutters_own = 1 << INPUT_KEYSYM | 1 << INPUT_TEXT | 1 << INPUT_LOCK |
                           1 << INPUT_WHEEL_SMOOTH | 1 << INPUT_WHEEL_FINE;
    return ei_injector_create(
        &(struct ei_setup){.loop = sd_bus_get_event(remote->bus),
                           .data = remote,
                           .new_request = new_ei_request,
                           .monitor = get_monitor,
                           .is_busy = is_busy,
                           .restart = remote->restart ? restart : NULL,
                           .fallback = create_caller(remote),
                           .fallback_kinds = remote->is_portal ? 0 : mutters_own});
}
