#include "desktop/injector.h"

#include <linux/input-event-codes.h>
#include <math.h>
#include <xkbcommon/xkbcommon.h>

#include "base/limits.h"
#include "desktop/locks.h"

enum {
    HELD_MAX = CALL_QUEUE_RESERVE,
    KEYSYM_UNICODE = 0x1000000, // plus a code point
    STEPS_MAX = 100,            // the compositor makes an event of each
    AXIS_VERTICAL = 0,
    AXIS_HORIZONTAL = 1,
    MUTTER_AXIS_FINISH = 1,
};

struct injector {
    const struct remote *remote;
    struct call_queue *queue;
    struct locks *locks;
    struct input_event motion; // the last one that was queued
    struct input_event held[HELD_MAX];
    int held_count;
};

static sd_bus_message *new_call(const struct injector *injector, const char *method)
{
    sd_bus_message *call = remote_new_call(injector->remote, REMOTE_INPUT, method);
    if (injector->remote->is_portal && sd_bus_message_append(call, "a{sv}", 0) < 0)
        return sd_bus_message_unref(call);
    return call;
}

// `result` is that of completing the call.
static bool push(struct injector *injector, sd_bus_message *call, int result, enum call_kind kind)
{
    return call_queue_push(injector->queue, result < 0 ? sd_bus_message_unref(call) : call, kind);
}

// Layouts have older keysyms for Cyrillic, Greek, the euro sign and more, and desktops look for the
// very number.
static uint32_t desktop_code(const struct input_event *event)
{
    uint32_t keysym = event->code & KEYSYM_UNICODE
                          ? xkb_utf32_to_keysym(event->code - KEYSYM_UNICODE)
                          : XKB_KEY_NoSymbol;
    return keysym ? keysym : event->code;
}

static bool push_switch(struct injector *injector, const struct input_event *event, bool pressed)
{
    static const struct {
        const char *method, *mutter_types;
    } calls[] = {
        [INPUT_KEY] = {"NotifyKeyboardKeycode", "ub"},
        [INPUT_KEYSYM] = {"NotifyKeyboardKeysym", "ub"},
        [INPUT_BUTTON] = {"NotifyPointerButton", "ib"},
    };
    sd_bus_message *call = new_call(injector, calls[event->kind].method);
    const char *types = injector->remote->is_portal ? "iu" : calls[event->kind].mutter_types;
    return push(injector, call, sd_bus_message_append(call, types, desktop_code(event), pressed),
                pressed ? CALL_ORDINARY : CALL_ESSENTIAL);
}

// Only changes are passed on: Mutter writes the code of any other key into its log.
static void send_switch(struct injector *injector, const struct input_event *event)
{
    struct input_event *held = injector->held, *end = held + injector->held_count;
    while (held < end && (held->kind != event->kind || held->code != event->code))
        held++;
    if (held < end && !event->pressed) {
        push_switch(injector, event, false);
        *held = injector->held[--injector->held_count];
    } else if (held == end && event->pressed && injector->held_count < HELD_MAX &&
               input_code_is_valid(event->kind, event->code) &&
               push_switch(injector, event, true)) {
        injector->held[injector->held_count++] = *event;
    }
}

static void tap(struct injector *injector, uint32_t code)
{
    send_switch(injector, &(struct input_event){INPUT_KEY, code, .pressed = true});
    send_switch(injector, &(struct input_event){INPUT_KEY, code, .pressed = false});
}

// A motion that still waits is merged into the next of its kind.
static void send_motion(struct injector *injector, struct input_event event)
{
    const struct remote *remote = injector->remote;
    bool is_relative = event.kind == INPUT_POINTER_BY;
    if (event.kind == injector->motion.kind && call_queue_revoke(injector->queue) && is_relative) {
        event.x += injector->motion.x;
        event.y += injector->motion.y;
    }
    const char *relative =
        remote->is_portal ? "NotifyPointerMotion" : "NotifyPointerMotionRelative";
    sd_bus_message *call =
        new_call(injector, is_relative ? relative : "NotifyPointerMotionAbsolute");
    int result = 0;
    if (!is_relative)
        result = remote->is_portal ? sd_bus_message_append(call, "u", remote->node)
                                   : sd_bus_message_append(call, "s", remote->stream);
    if (result >= 0)
        result = sd_bus_message_append(call, "dd", event.x, event.y);
    if (push(injector, call, result, CALL_REVOCABLE))
        injector->motion = event;
}

static void send_steps(struct injector *injector, uint32_t axis, double notches)
{
    int32_t steps = clamp_int((int)lround(notches), -STEPS_MAX, STEPS_MAX);
    if (steps == 0)
        return;
    sd_bus_message *call = new_call(injector, "NotifyPointerAxisDiscrete");
    push(injector, call, sd_bus_message_append(call, "ui", axis, steps), CALL_ORDINARY);
}

static void send_scroll(struct injector *injector, double x, double y)
{
    bool finish = x == 0 && y == 0;
    sd_bus_message *call = remote_new_call(injector->remote, REMOTE_INPUT, "NotifyPointerAxis");
    int result = injector->remote->is_portal
                     ? sd_bus_message_append(call, "a{sv}dd", 1, "finish", "b", finish, x, y)
                     : sd_bus_message_append(call, "ddu", x, y, finish ? MUTTER_AXIS_FINISH : 0);
    push(injector, call, result, CALL_ORDINARY);
}

static double within_reason(double pixels)
{
    return isnan(pixels) ? 0 : fmax(-2 * PICTURE_MAX, fmin(pixels, 2 * PICTURE_MAX));
}

void injector_send(struct injector *injector, const struct input_event *event)
{
    double x = within_reason(event->x), y = within_reason(event->y);
    switch (event->kind) {
    case INPUT_KEY:
    case INPUT_KEYSYM:
    case INPUT_BUTTON:
        send_switch(injector, event);
        break;
    case INPUT_LOCK:
        if (locks_need_tap(injector->locks, event->code, event->pressed))
            tap(injector, event->code);
        break;
    case INPUT_POINTER_TO:
    case INPUT_POINTER_BY:
        send_motion(injector, (struct input_event){event->kind, .x = x, .y = y});
        break;
    case INPUT_WHEEL_STEPS:
        send_steps(injector, AXIS_HORIZONTAL, x);
        send_steps(injector, AXIS_VERTICAL, y);
        break;
    case INPUT_WHEEL_SMOOTH:
        send_scroll(injector, x, y);
        break;
    }
}

// Mutter makes a keyboard or a pointer only with its first event. Where it had none, applications
// miss that event: they have yet to hear of the device. So the first ones are without effect.
static void plug_in(struct injector *injector)
{
    tap(injector, KEY_UNKNOWN);
    send_motion(injector, (struct input_event){.kind = INPUT_POINTER_BY});
}

struct injector *injector_create(const struct remote *remote, struct call_queue *queue)
{
    struct injector *injector = NEW(struct injector);
    injector->remote = remote;
    injector->queue = queue;
    injector->locks = locks_create(remote);
    if (!remote->is_portal)
        plug_in(injector);
    return injector;
}

void injector_destroy(struct injector *injector)
{
    if (injector)
        locks_destroy(injector->locks);
    free(injector);
}

void injector_release_all(struct injector *injector)
{
    while (injector->held_count > 0)
        push_switch(injector, &injector->held[--injector->held_count], false);
}
