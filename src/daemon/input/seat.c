#include "daemon/input/seat.h"

#include <math.h>
#include <sys/queue.h>
#include <xkbcommon/xkbcommon.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "picture/view.h"

// A key, button, finger or pen that is down.
struct press {
    struct input_event event; // as the injector last got it
    int holders;              // 0: this place is free
};

// One of a holder's gamepads.
struct port {
    struct seat_holder *holder;
    struct gamepad *gamepad;
    bool is_refused; // it is not tried again until it has been unplugged
};

struct seat_holder {
    struct seat *seat;
    LIST_ENTRY(seat_holder) link;
    struct size stream;
    // For each of the seat's presses, whether it has a part in it, and its own code for it.
    bool holds[INJECTOR_HELD_MAX];
    uint32_t codes[INJECTOR_HELD_MAX];
    double wheel_x, wheel_y; // the part of a notch that is yet to be scrolled
    int64_t pointing_finger; // the one that stands in for the pointer, or -1

    struct port ports[GAMEPADS_MAX];
    seat_rumble_callback *on_rumble;
    void *data;
};

struct seat {
    sd_event *loop;
    struct injector *injector, *spare;
    struct size area;
    LIST_HEAD(, seat_holder) holders;
    struct press presses[INJECTOR_HELD_MAX];
    int gamepad_count;
    // Where the pointer was last sent, in parts of the area. Its time is 0 once it has left there.
    double pointed_x, pointed_y;
    int64_t pointed_time;
};

// NULL if there is none.
static struct injector *injector_for(const struct seat *seat, enum input_kind kind)
{
    return injector_takes(seat->injector, kind) ? seat->injector
           : injector_takes(seat->spare, kind)  ? seat->spare
                                                : NULL;
}

static bool inject(struct seat *seat, const struct input_event *event)
{
    struct injector *injector = injector_for(seat, event->kind);
    if (event->kind == INPUT_POINTER_TO) {
        seat->pointed_x = event->x / seat->area.width;
        seat->pointed_y = event->y / seat->area.height;
    }
    if (event->kind == INPUT_POINTER_TO || event->kind == INPUT_POINTER_BY)
        seat->pointed_time = event->kind == INPUT_POINTER_TO ? clock_now() : 0;
    return injector && injector->type->send(injector, event);
}

// Returns the index of the press, or -1. Keys and the pen are shared, but a finger is its holder's
// alone.
static int find_press(const struct seat_holder *holder, const struct input_event *event)
{
    for (int i = 0; i < INJECTOR_HELD_MAX; i++) {
        const struct press *press = &holder->seat->presses[i];
        if (!press->holders || press->event.kind != event->kind)
            continue;
        if (event->kind == INPUT_TOUCH
                ? holder->holds[i] && holder->codes[i] == event->code
                : event->kind == INPUT_PEN || press->event.code == event->code)
            return i;
    }
    return -1;
}

static int find_free_place(const struct seat *seat)
{
    for (int i = 0; i < INJECTOR_HELD_MAX; i++) {
        if (!seat->presses[i].holders)
            return i;
    }
    return -1;
}

static void release(struct seat_holder *holder, int index)
{
    if (index < 0 || !holder->holds[index])
        return;
    struct press *press = &holder->seat->presses[index];
    holder->holds[index] = false;
    if (--press->holders > 0)
        return;
    press->event.pressed = false;
    inject(holder->seat, &press->event);
}

static void press_or_release(struct seat_holder *holder, struct input_event event)
{
    struct seat *seat = holder->seat;
    int index = find_press(holder, &event);
    if (!event.pressed) {
        release(holder, index);
        return;
    }
    bool is_new = index < 0, moves = event.kind == INPUT_TOUCH || event.kind == INPUT_PEN;
    if (is_new && (index = find_free_place(seat)) < 0)
        return;
    holder->codes[index] = event.code;
    if (event.kind == INPUT_TOUCH)
        event.code = index;
    if ((is_new || moves) && !inject(seat, &event))
        return;
    seat->presses[index].event = event;
    seat->presses[index].holders += !holder->holds[index];
    holder->holds[index] = true;
}

// Layouts have older keysyms for Cyrillic, Greek, the euro sign and more, and desktops look for the
// very number.
static uint32_t canonical_keysym(uint32_t keysym)
{
    uint32_t older =
        keysym & KEYSYM_UNICODE ? xkb_utf32_to_keysym(keysym - KEYSYM_UNICODE) : XKB_KEY_NoSymbol;
    return older ? older : keysym;
}

// The desktop presses Shift and the like along with a keysym, so two of them would disturb each
// other.
static void send_keysym(struct seat_holder *holder, uint32_t keysym, bool pressed)
{
    for (int i = 0; pressed && i < INJECTOR_HELD_MAX; i++) {
        if (holder->seat->presses[i].event.kind == INPUT_KEYSYM)
            release(holder, i);
    }
    press_or_release(holder, (struct input_event){.kind = INPUT_KEYSYM,
                                                  .code = canonical_keysym(keysym),
                                                  .pressed = pressed});
}

static void type_as_keysym(struct seat_holder *holder, uint32_t character)
{
    uint32_t keysym = character == '\n' ? XKB_KEY_Return : KEYSYM_UNICODE + character;
    send_keysym(holder, keysym, true);
    send_keysym(holder, keysym, false);
}

static double clamp(double value, double limit)
{
    return isnan(value) ? 0 : fmax(-limit, fmin(value, limit));
}

// Maps a fraction of the stream to the desktop's `area`, along one axis. The desktop covers `shown`
// of the stream's `whole` pixels, from `start` on. The far edge itself belongs to the next monitor.
static double locate(double fraction, int whole, int start, int shown, int area)
{
    return fmin(fmax((fraction * whole - start) / shown * area, 0), area - 0.125);
}

// From the holder's stream to the desktop's coordinates. Returns false if those are unknown.
static bool map_place(const struct seat_holder *holder, struct input_event *event)
{
    struct size area = holder->seat->area;
    if (min_int(area.width, area.height) < 2 || max_int(area.width, area.height) > INT16_MAX)
        return false;
    struct frame frame = {.crop = {0, 0, area.width, area.height}};
    struct view view = view_of(&frame, holder->stream.width, holder->stream.height);
    event->x = locate(event->x, view.width, view.content.x, view.content.width, area.width);
    event->y = locate(event->y, view.height, view.content.y, view.content.height, area.height);
    return true;
}

static void point_at(struct seat_holder *holder, const struct input_event *place)
{
    inject(holder->seat, &(struct input_event){INPUT_POINTER_TO, .x = place->x, .y = place->y});
}

static void set_button(struct seat_holder *holder, uint32_t code, bool pressed)
{
    press_or_release(holder, (struct input_event){INPUT_BUTTON, code, pressed});
}

static void touch_as_pointer(struct seat_holder *holder, const struct input_event *event)
{
    if (holder->pointing_finger >= 0 ? holder->pointing_finger != event->code : !event->pressed)
        return;
    holder->pointing_finger = event->pressed ? (int64_t)event->code : -1;
    if (event->pressed)
        point_at(holder, event);
    set_button(holder, BTN_LEFT, event->pressed);
}

static void pen_as_pointer(struct seat_holder *holder, const struct input_event *event)
{
    if (event->pressed)
        point_at(holder, event);
    set_button(holder, BTN_LEFT, event->pressed && event->code & PEN_TOUCHES);
    set_button(holder, BTN_RIGHT, event->pressed && event->code & PEN_BUTTON_1);
    set_button(holder, BTN_MIDDLE, event->pressed && event->code & PEN_BUTTON_2);
}

// Of a finger or the pen.
static void send_contact(struct seat_holder *holder, struct input_event event)
{
    if (event.pressed && !map_place(holder, &event))
        return;
    if (event.kind == INPUT_PEN)
        event.pen = (struct pen_state){.pressure = fmax(clamp(event.pen.pressure, 1), 0),
                                       .tilt_x = clamp(event.pen.tilt_x, 90),
                                       .tilt_y = clamp(event.pen.tilt_y, 90)};
    if (injector_for(holder->seat, event.kind))
        press_or_release(holder, event);
    else if (event.kind == INPUT_PEN)
        pen_as_pointer(holder, &event);
    else
        touch_as_pointer(holder, &event);
}

// Returns the whole notches that are due. Turning back forgets the part that was left.
static double add_to_wheel(double *left, double notches)
{
    double whole, sum = *left * notches < 0 ? notches : *left + notches;
    // 120 parts of a notch must make a whole one, however they were rounded.
    *left = modf(sum + copysign(1e-9, sum), &whole) - copysign(1e-9, sum);
    return whole + 0.0;
}

static void scroll_in_steps(struct seat_holder *holder, const struct input_event *event)
{
    struct input_event steps = {INPUT_WHEEL_STEPS, .x = add_to_wheel(&holder->wheel_x, event->x),
                                .y = add_to_wheel(&holder->wheel_y, event->y)};
    if (steps.x != 0 || steps.y != 0)
        inject(holder->seat, &steps);
}

static void on_rumble(void *data, struct rumble rumble)
{
    struct port *port = data;
    struct seat_holder *holder = port->holder;
    if (holder->on_rumble)
        holder->on_rumble(holder->data, port - holder->ports, rumble);
}

static void plug_in(struct port *port)
{
    struct seat *seat = port->holder->seat;
    struct error error;
    if (seat->gamepad_count < GAMEPADS_MAX)
        port->gamepad = gamepad_create(seat->loop, on_rumble, port, &error);
    else
        error_set(&error, "%d are plugged in, which is the limit", GAMEPADS_MAX);
    port->is_refused = !port->gamepad;
    if (port->is_refused)
        log_warning("a gamepad is left out: %s", error.text);
    else
        seat->gamepad_count++;
}

static void unplug(struct port *port)
{
    port->holder->seat->gamepad_count -= port->gamepad != NULL;
    gamepad_destroy(port->gamepad);
    *port = (struct port){.holder = port->holder};
}

static void send_gamepad(struct port *port, const struct input_event *event)
{
    if (!event->pressed)
        unplug(port);
    else if (!port->gamepad && !port->is_refused)
        plug_in(port);
    if (port->gamepad)
        gamepad_set_state(port->gamepad, &event->gamepad);
}

void seat_send(struct seat_holder *holder, const struct input_event *sent)
{
    struct seat *seat = holder->seat;
    if (!input_code_is_valid(sent->kind, sent->code))
        return;
    struct input_event event = *sent;
    event.x = clamp(event.x, 2 * PICTURE_MAX);
    event.y = clamp(event.y, 2 * PICTURE_MAX);
    switch (event.kind) {
    case INPUT_KEY:
    case INPUT_BUTTON:
        press_or_release(holder, event);
        break;
    case INPUT_GAMEPAD:
        send_gamepad(&holder->ports[event.code], &event);
        break;
    case INPUT_TOUCH:
    case INPUT_PEN:
        send_contact(holder, event);
        break;
    case INPUT_WHEEL_FINE:
        if (injector_for(seat, INPUT_WHEEL_FINE))
            inject(seat, &event);
        else
            scroll_in_steps(holder, &event);
        break;
    case INPUT_KEYSYM:
        send_keysym(holder, event.code, event.pressed);
        break;
    case INPUT_TEXT:
        if (injector_for(seat, INPUT_TEXT))
            inject(seat, &event);
        else
            type_as_keysym(holder, event.code);
        break;
    case INPUT_LOCK: // a tap would lift the key if someone holds it
        if (find_press(holder, &(struct input_event){.kind = INPUT_KEY, .code = event.code}) < 0)
            inject(seat, &event);
        break;
    case INPUT_POINTER_TO:
        if (map_place(holder, &event))
            inject(seat, &event);
        break;
    case INPUT_POINTER_BY:
    case INPUT_WHEEL_STEPS:
    case INPUT_WHEEL_SMOOTH:
        inject(seat, &event);
        break;
    }
}

static bool is_down(const struct seat_holder *holder, uint32_t key)
{
    return find_press(holder, &(struct input_event){.kind = INPUT_KEY, .code = key}) >= 0;
}

bool seat_key_types(const struct seat_holder *holder, uint32_t key, uint32_t character)
{
    struct injector *injector = injector_for(holder->seat, INPUT_KEY);
    bool shift = is_down(holder, KEY_LEFTSHIFT) || is_down(holder, KEY_RIGHTSHIFT);
    return injector && injector->type->key_types && !is_down(holder, KEY_RIGHTALT) &&
           injector->type->key_types(injector, key, shift, character);
}

void seat_release_all(struct seat_holder *holder)
{
    for (int i = INJECTOR_HELD_MAX - 1; i >= 0; i--)
        release(holder, i);
    holder->pointing_finger = -1;
    for (int i = 0; i < GAMEPADS_MAX; i++) {
        if (holder->ports[i].gamepad)
            gamepad_set_state(holder->ports[i].gamepad, &(struct gamepad_state){0});
    }
}

struct seat_holder *seat_join(struct seat *seat)
{
    struct seat_holder *holder = NEW(struct seat_holder);
    holder->seat = seat;
    holder->pointing_finger = -1;
    for (int i = 0; i < GAMEPADS_MAX; i++)
        holder->ports[i].holder = holder;
    LIST_INSERT_HEAD(&seat->holders, holder, link);
    return holder;
}

void seat_leave(struct seat_holder *holder)
{
    if (!holder)
        return;
    seat_release_all(holder);
    for (int i = 0; i < GAMEPADS_MAX; i++)
        unplug(&holder->ports[i]);
    LIST_REMOVE(holder, link);
    free(holder);
}

void seat_listen_for_rumble(struct seat_holder *holder, seat_rumble_callback *callback, void *data)
{
    holder->on_rumble = callback;
    holder->data = data;
}

void seat_set_stream_size(struct seat_holder *holder, struct size size)
{
    holder->stream = size;
}

void seat_repeat_pointer(struct seat *seat)
{
    struct injector *injector = injector_for(seat, INPUT_POINTER_TO);
    struct input_event event = {INPUT_POINTER_TO, .x = seat->pointed_x * seat->area.width,
                                .y = seat->pointed_y * seat->area.height};
    if (injector && seat->area.width && seat->pointed_time &&
        clock_now() - seat->pointed_time < 2 * SECOND)
        injector->type->send(injector, &event);
}

void seat_set_area(struct seat *seat, struct size area)
{
    seat->area = area;
}

static void replace(struct seat *seat, struct injector **old, struct injector *injector)
{
    if (injector == *old)
        return;
    for (struct seat_holder *holder = LIST_FIRST(&seat->holders); holder;
         holder = LIST_NEXT(holder, link))
        seat_release_all(holder);
    *old = injector;
}

void seat_set_injector(struct seat *seat, struct injector *injector)
{
    replace(seat, &seat->injector, injector);
}

void seat_set_spare_injector(struct seat *seat, struct injector *injector)
{
    replace(seat, &seat->spare, injector);
}

struct seat *seat_create(sd_event *loop)
{
    struct seat *seat = NEW(struct seat);
    seat->loop = loop;
    return seat;
}

void seat_destroy(struct seat *seat)
{
    free(seat);
}
