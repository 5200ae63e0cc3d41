#include "daemon/input/seat.h"

#include <math.h>
#include <sys/queue.h>
#include <xkbcommon/xkbcommon.h>

#include "base/limits.h"
#include "picture/view.h"

// A key, button, finger or axis that is down.
struct press {
    struct input_event event; // as the injector last got it
    int holders;              // 0: this place is free
};

struct seat_holder {
    struct seat *seat;
    LIST_ENTRY(seat_holder) link;
    struct size stream;
    // For each of the seat's presses, whether it has a part in it, and its own code for it.
    bool holds[INJECTOR_HELD_MAX];
    uint32_t codes[INJECTOR_HELD_MAX];
};

struct seat {
    struct injector *injector;
    struct size area;
    LIST_HEAD(, seat_holder) holders;
    struct press presses[INJECTOR_HELD_MAX];
};

static bool takes(const struct seat *seat, enum input_kind kind)
{
    return seat->injector && seat->injector->type->kinds & 1U << kind;
}

static bool inject(struct seat *seat, const struct input_event *event)
{
    return takes(seat, event->kind) && seat->injector->type->send(seat->injector, event);
}

// Returns the index of the press, or -1. Keys are shared, but a finger is its holder's alone.
static int find_press(const struct seat_holder *holder, const struct input_event *event)
{
    for (int i = 0; i < INJECTOR_HELD_MAX; i++) {
        const struct press *press = &holder->seat->presses[i];
        if (press->holders && press->event.kind == event->kind &&
            press->event.device == event->device &&
            (event->kind == INPUT_TOUCH ? holder->holds[i] && holder->codes[i] == event->code
                                        : press->event.code == event->code))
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
    if (press->event.kind == INPUT_AXIS)
        press->event.x = 0;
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
    bool is_new = index < 0, moves = event.kind == INPUT_TOUCH || event.kind == INPUT_AXIS;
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

// Along one axis, on which the desktop takes `shown` of the stream's `whole`, from `start` on. The
// far edge itself belongs to the next monitor.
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

static bool is_valid(const struct input_event *event)
{
    bool is_gamepad = event->kind == INPUT_PAD_BUTTON || event->kind == INPUT_AXIS;
    return input_code_is_valid(event->kind, event->code) &&
           event->device < (is_gamepad ? INPUT_DEVICE_MAX : 1);
}

void seat_send(struct seat_holder *holder, const struct input_event *sent)
{
    struct seat *seat = holder->seat;
    if (!is_valid(sent))
        return;
    struct input_event event = *sent;
    event.x = clamp(event.x, event.kind == INPUT_AXIS ? 1 : 2 * PICTURE_MAX);
    event.y = clamp(event.y, 2 * PICTURE_MAX);
    switch (event.kind) {
    case INPUT_KEY:
    case INPUT_BUTTON:
    case INPUT_PAD_BUTTON:
        press_or_release(holder, event);
        break;
    case INPUT_AXIS:
        event.pressed = event.x != 0;
        press_or_release(holder, event);
        break;
    case INPUT_TOUCH:
        if (!event.pressed || map_place(holder, &event))
            press_or_release(holder, event);
        break;
    case INPUT_KEYSYM:
        send_keysym(holder, event.code, event.pressed);
        break;
    case INPUT_TEXT:
        if (takes(seat, INPUT_TEXT))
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

void seat_release_all(struct seat_holder *holder)
{
    for (int i = INJECTOR_HELD_MAX - 1; i >= 0; i--)
        release(holder, i);
}

struct seat_holder *seat_join(struct seat *seat)
{
    struct seat_holder *holder = NEW(struct seat_holder);
    holder->seat = seat;
    LIST_INSERT_HEAD(&seat->holders, holder, link);
    return holder;
}

void seat_leave(struct seat_holder *holder)
{
    if (!holder)
        return;
    seat_release_all(holder);
    LIST_REMOVE(holder, link);
    free(holder);
}

void seat_set_stream_size(struct seat_holder *holder, struct size size)
{
    holder->stream = size;
}

void seat_set_area(struct seat *seat, struct size area)
{
    seat->area = area;
}

void seat_set_injector(struct seat *seat, struct injector *injector)
{
    if (injector == seat->injector)
        return;
    for (struct seat_holder *holder = LIST_FIRST(&seat->holders); holder;
         holder = LIST_NEXT(holder, link))
        seat_release_all(holder);
    seat->injector = injector;
}

struct seat *seat_create(void)
{
    return NEW(struct seat);
}

void seat_destroy(struct seat *seat)
{
    free(seat);
}
