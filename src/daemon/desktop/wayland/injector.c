// Events go out at once, unless text is being typed or the compositor is not reading. Then they
// wait in a queue, in order.
#include "daemon/desktop/wayland/injector.h"

#include <input-protocol.h>
#include <math.h>

#include "base/timer.h"
#include "daemon/desktop/wayland/keyboard.h"
#include "daemon/input/keys.h"

// A compositor throws out an application that falls too far behind its events, so text goes in
// bursts.
#define PAUSE (8 * MILLISECOND)
#define DRAIN_LIMIT (100 * MILLISECOND)

enum {
    BURST = 16, // characters
    LOOK_AHEAD = 256,
    QUEUE_MAX = 16384,
    NOTCH = 15,           // of the wheel, in libinput's degrees
    PLACE_STEPS = 1 << 24 // across all monitors
};

struct wayland_injector {
    struct injector base;
    struct wayland_display *display;
    const char *monitor;
    struct keyboard *keyboard;
    struct zwlr_virtual_pointer_v1 *pointer;

    struct timer pause;
    bool is_pausing;
    int first, count;
    struct input_event queue[QUEUE_MAX + INJECTOR_HELD_MAX];
};

// To fractions of the box around all monitors. A pointer that is tied to one output would be
// simpler, but compositors differ in whether they turn its places with that output.
static bool locate(const struct wayland_injector *injector, struct input_event *event)
{
    const struct wayland_output *target = wayland_find_output(injector->display, injector->monitor);
    if (!target)
        return false;
    struct rect place = target->place, upright = wayland_output_upright(target);
    int left = place.x, top = place.y, right = left, bottom = top;
    const struct wayland_output *output;
    wl_list_for_each (output, &injector->display->outputs, link) {
        if (!output->is_described)
            continue;
        left = min_int(left, output->place.x);
        top = min_int(top, output->place.y);
        right = max_int(right, output->place.x + output->place.width);
        bottom = max_int(bottom, output->place.y + output->place.height);
    }
    event->x = (place.x - left + event->x * place.width / upright.width) / (right - left);
    event->y = (place.y - top + event->y * place.height / upright.height) / (bottom - top);
    return true;
}

// The source counts for the axis that was named last.
static void scroll(struct zwlr_virtual_pointer_v1 *pointer, const struct input_event *event)
{
    const double amounts[] = {[WL_POINTER_AXIS_VERTICAL_SCROLL] = event->y,
                              [WL_POINTER_AXIS_HORIZONTAL_SCROLL] = event->x};
    bool is_wheel = event->kind == INPUT_WHEEL_STEPS;
    uint32_t time = wayland_event_time();
    for (uint32_t axis = 0; axis < ARRAY_SIZE(amounts); axis++) {
        int notches = (int)amounts[axis];
        if (is_wheel && notches)
            zwlr_virtual_pointer_v1_axis_discrete(pointer, time, axis,
                                                  wl_fixed_from_int(NOTCH * notches), notches);
        else if (!is_wheel && amounts[axis] != 0)
            zwlr_virtual_pointer_v1_axis(pointer, time, axis, wl_fixed_from_double(amounts[axis]));
        else if (!is_wheel && event->x == 0 && event->y == 0)
            zwlr_virtual_pointer_v1_axis_stop(pointer, time, axis);
        else
            continue;
        zwlr_virtual_pointer_v1_axis_source(pointer, is_wheel ? WL_POINTER_AXIS_SOURCE_WHEEL
                                                              : WL_POINTER_AXIS_SOURCE_FINGER);
    }
}

static void deliver_to_pointer(struct zwlr_virtual_pointer_v1 *pointer,
                               const struct input_event *event)
{
    uint32_t time = wayland_event_time();
    if (event->kind == INPUT_BUTTON)
        zwlr_virtual_pointer_v1_button(pointer, time, event->code, event->pressed);
    else if (event->kind == INPUT_POINTER_TO) // rounded up, so as not to fall on the pixel before
        zwlr_virtual_pointer_v1_motion_absolute(
            pointer, time, (uint32_t)ceil(event->x * PLACE_STEPS),
            (uint32_t)ceil(event->y * PLACE_STEPS), PLACE_STEPS, PLACE_STEPS);
    else if (event->kind == INPUT_POINTER_BY)
        zwlr_virtual_pointer_v1_motion(pointer, time, wl_fixed_from_double(event->x),
                                       wl_fixed_from_double(event->y));
    else
        scroll(pointer, event);
    zwlr_virtual_pointer_v1_frame(pointer);
}

// NoSymbol for an event that types none.
static xkb_keysym_t keysym_of(const struct input_event *event)
{
    if (event->kind == INPUT_TEXT)
        return keysym_of_character(event->code);
    return event->kind == INPUT_KEYSYM && event->pressed ? event->code : XKB_KEY_NoSymbol;
}

static void deliver(struct wayland_injector *injector, const struct input_event *event)
{
    struct keyboard *keyboard = injector->keyboard;
    switch (event->kind) {
    case INPUT_KEY:
        keyboard_send_key(keyboard, event->code, event->pressed);
        break;
    case INPUT_LOCK:
        keyboard_set_lock(keyboard, event->code, event->pressed);
        break;
    case INPUT_KEYSYM:
        keyboard_hold_keysym(keyboard, keysym_of(event), false);
        break;
    case INPUT_TEXT:
        keyboard_hold_keysym(keyboard, keysym_of(event), true);
        keyboard_hold_keysym(keyboard, XKB_KEY_NoSymbol, true);
        break;
    default:
        deliver_to_pointer(injector->pointer, event);
    }
}

static struct input_event *queued(struct wayland_injector *injector, int index)
{
    return &injector->queue[(injector->first + index) % ARRAY_SIZE(injector->queue)];
}

static void learn_ahead(struct wayland_injector *injector)
{
    for (int i = 1; i < min_int(injector->count, LOOK_AHEAD); i++) {
        if (keyboard_learn(injector->keyboard, keysym_of(queued(injector, i))) == KEYSYM_NO_ROOM)
            break;
    }
}

static void send_burst(void *data)
{
    struct wayland_injector *injector = data;
    int typed = 0;
    while (injector->count && typed < BURST && wayland_display_flush(injector->display)) {
        const struct input_event *event = queued(injector, 0);
        enum learning learning = keyboard_learn(injector->keyboard, keysym_of(event));
        if (learning == KEYSYM_NO_ROOM)
            break;
        if (learning == KEYSYM_LEARNT)
            learn_ahead(injector);
        typed += learning == KEYSYM_LEARNT ? BURST : keysym_of(event) != XKB_KEY_NoSymbol;
        deliver(injector, event);
        injector->count--;
        injector->first = injector->count ? (injector->first + 1) % ARRAY_SIZE(injector->queue) : 0;
    }
    injector->is_pausing = typed || injector->count;
    if (injector->is_pausing)
        timer_start(&injector->pause, PAUSE);
}

static bool send_event(struct injector *base, const struct input_event *sent)
{
    struct wayland_injector *injector = (struct wayland_injector *)base;
    struct input_event event = *sent;
    if (injector->count >=
            (input_is_release(&event) ? (int)ARRAY_SIZE(injector->queue) : QUEUE_MAX) ||
        (event.kind == INPUT_POINTER_TO && !locate(injector, &event)))
        return false;
    if (!injector->count && keysym_of(&event) == XKB_KEY_NoSymbol &&
        wayland_display_flush(injector->display)) {
        deliver(injector, &event);
        return true;
    }
    *queued(injector, injector->count++) = event;
    // From the loop, so that the rest of a text is there by then.
    if (!injector->is_pausing)
        timer_start(&injector->pause, 0);
    return true;
}

static bool key_types(struct injector *base, uint32_t key, bool shift, uint32_t character)
{
    return keyboard_key_types(((struct wayland_injector *)base)->keyboard, key, shift, character);
}

static void destroy(struct injector *base)
{
    struct wayland_injector *injector = (struct wayland_injector *)base;
    for (int i = 0; i < injector->count && wayland_display_flush(injector->display); i++) {
        if (input_is_release(queued(injector, i)))
            deliver(injector, queued(injector, i));
    }
    timer_finish(&injector->pause);
    keyboard_destroy(injector->keyboard);
    zwlr_virtual_pointer_v1_destroy(injector->pointer);
    wayland_display_drain(injector->display, DRAIN_LIMIT);
    free(injector);
}

bool wayland_injector_is_offered(const struct wayland_display *display)
{
    return wayland_version(display, wl_seat_interface.name) &&
           wayland_version(display, zwp_virtual_keyboard_manager_v1_interface.name) &&
           wayland_version(display, zwlr_virtual_pointer_manager_v1_interface.name);
}

struct injector *wayland_injector_create(struct wayland_connection *connection, const char *monitor,
                                         struct error *error)
{
    static const struct injector_type type = {.kinds = USUAL_KINDS | 1 << INPUT_TEXT,
                                              .send = send_event,
                                              .key_types = key_types,
                                              .destroy = destroy};
    struct wayland_display *display = connection->display;
    if (!wayland_injector_is_offered(display)) {
        error_set(error, "the compositor offers no virtual keyboard and pointer");
        return NULL;
    }
    struct keyboard *keyboard = keyboard_create(display, error);
    if (!keyboard)
        return NULL;
    struct wayland_injector *injector = NEW(struct wayland_injector);
    injector->base.type = &type;
    injector->display = display;
    injector->monitor = monitor;
    injector->keyboard = keyboard;
    timer_init(&injector->pause, connection->loop, send_burst, injector);

    struct zwlr_virtual_pointer_manager_v1 *manager =
        wayland_bind(display, &zwlr_virtual_pointer_manager_v1_interface, 1);
    struct wl_seat *seat = wayland_bind(display, &wl_seat_interface, 1);
    injector->pointer = zwlr_virtual_pointer_manager_v1_create_virtual_pointer(manager, seat);
    zwlr_virtual_pointer_manager_v1_destroy(manager);
    wayland_forget(seat);
    return &injector->base;
}
