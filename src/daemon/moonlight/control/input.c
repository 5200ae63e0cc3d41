#include "daemon/moonlight/control/input.h"

#include <math.h>
#include <string.h>

#include "base/bytes.h"
#include "base/utf8.h"
#include "daemon/moonlight/control/keycodes.h"

#define NOTCH 120.0
#define DEGREE (M_PI / 180)

enum {
    HEADER = 8
};

enum kind {
    KIND_KEY_DOWN = 3,
    KIND_KEY_UP = 4,
    KIND_POINTER_TO = 5,
    KIND_POINTER_BY = 7,
    KIND_BUTTON_DOWN = 8,
    KIND_BUTTON_UP = 9,
    KIND_WHEEL = 0x0a,
    KIND_GAMEPAD = 0x0c,
    KIND_TEXT = 0x17,
    KIND_SIDEWAYS_WHEEL = 0x55000001,
    KIND_TOUCH = 0x55000002,
    KIND_PEN = 0x55000003,
    KIND_GAMEPAD_ARRIVAL = 0x55000004,
};

enum phase {
    PHASE_HOVER,
    PHASE_DOWN,
    PHASE_UP,
    PHASE_MOVE,
    PHASE_CANCEL,
    PHASE_BUTTONS,
    PHASE_LEAVE,
    PHASE_CANCEL_ALL
};

struct message {
    enum kind kind;
    const uint8_t *fields;
    size_t size;
};

static void emit(const struct input_reader *reader, struct input_event event)
{
    reader->send(reader->data, &event);
}

static int16_t signed_be(const uint8_t *at)
{
    return (int16_t)get_be(at, 2);
}

static int16_t signed_le(const uint8_t *at)
{
    return (int16_t)get_le(at, 2);
}

// From 0 to 1, or not a number.
static double share_at(const uint8_t *at)
{
    uint32_t bits = get_le(at, 4);
    float number = 0;
    memcpy(&number, &bits, sizeof number);
    return isnan(number) ? NAN : fmin(fmax(number, 0), 1);
}

// In the order of the message's bits: the left key, and the right.
static const unsigned modifier_keys[4][2] = {{KEY_LEFTSHIFT, KEY_RIGHTSHIFT},
                                             {KEY_LEFTCTRL, KEY_RIGHTCTRL},
                                             {KEY_LEFTALT, KEY_RIGHTALT},
                                             {KEY_LEFTMETA, KEY_RIGHTMETA}};

static void press_modifiers(const struct input_reader *reader, unsigned bits, bool pressed)
{
    for (size_t i = 0; i < ARRAY_SIZE(modifier_keys); i++) {
        if ((bits >> i & 1) && !(reader->modifiers >> 2 * i & 3))
            emit(reader, (struct input_event){INPUT_KEY, modifier_keys[i][0], pressed});
    }
}

// Tells Yen from the backslash, which share a code. A PC marks only Yen and Ro as untranslated.
// Android may mark every key, and then means the backslash.
static unsigned find_key(struct input_reader *reader, const struct message *message)
{
    bool is_marked = message->fields[0] & 1;
    unsigned code = keycode_from_windows(message->fields[1], is_marked);
    if (code != KEY_YEN) {
        reader->translates = !is_marked || code == KEY_RO;
        return code;
    }
    if (message->kind == KIND_KEY_DOWN)
        reader->means_yen = reader->translates;
    return reader->means_yen ? KEY_YEN : KEY_BACKSLASH;
}

// A phone's keyboard sends a capital as its key with a bit for Shift, and no key for that.
static bool read_key(struct input_reader *reader, const struct message *message)
{
    const uint8_t *at = message->fields;
    struct input_event key = {INPUT_KEY, find_key(reader, message), message->kind == KIND_KEY_DOWN};
    unsigned implied = key.pressed ? at[3] : 0;
    if (!key.code)
        return true;
    for (unsigned i = 0; i < 2 * ARRAY_SIZE(modifier_keys); i++) {
        if (key.code == modifier_keys[i / 2][i % 2]) {
            reader->modifiers = (reader->modifiers & ~(1U << i)) | (unsigned)key.pressed << i;
            implied = 0;
        }
    }
    press_modifiers(reader, implied, true);
    emit(reader, key);
    press_modifiers(reader, implied, false);
    return true;
}

static bool read_place(struct input_reader *reader, const struct message *message)
{
    const uint8_t *at = message->fields;
    double right = signed_be(at + 6), bottom = signed_be(at + 8);
    if (right > 0 && bottom > 0)
        emit(reader, (struct input_event){INPUT_POINTER_TO, .x = signed_be(at) / right,
                                          .y = signed_be(at + 2) / bottom});
    return true;
}

static bool read_motion(struct input_reader *reader, const struct message *message)
{
    const uint8_t *at = message->fields;
    emit(reader,
         (struct input_event){INPUT_POINTER_BY, .x = signed_be(at), .y = signed_be(at + 2)});
    return true;
}

static bool read_button(struct input_reader *reader, const struct message *message)
{
    static const unsigned buttons[] = {BTN_LEFT, BTN_MIDDLE, BTN_RIGHT, BTN_SIDE, BTN_EXTRA};
    unsigned index = message->fields[0] - 1U;
    if (index < ARRAY_SIZE(buttons))
        emit(reader,
             (struct input_event){INPUT_BUTTON, buttons[index], message->kind == KIND_BUTTON_DOWN});
    return true;
}

static bool read_wheel(struct input_reader *reader, const struct message *message)
{
    double notches = signed_be(message->fields) / NOTCH;
    bool is_upright = message->kind == KIND_WHEEL;
    emit(reader, (struct input_event){INPUT_WHEEL_FINE, .x = is_upright ? 0 : notches,
                                      .y = is_upright ? -notches : 0});
    return true;
}

// What is not UTF-8 is left out, as some phones send their emoji so.
static bool read_text(struct input_reader *reader, const struct message *message)
{
    for (const uint8_t *at = message->fields, *end = at + message->size; at < end;) {
        uint32_t code = utf8_next(&at, end);
        if (code)
            emit(reader, (struct input_event){INPUT_TEXT, code});
    }
    return true;
}

static void plug(struct input_reader *reader, unsigned index, struct gamepad_state state)
{
    reader->gamepads |= 1U << index;
    emit(reader, (struct input_event){INPUT_GAMEPAD, index, true, .gamepad = state});
}

static void unplug(struct input_reader *reader, unsigned index)
{
    reader->gamepads &= ~(1U << index);
    emit(reader, (struct input_event){INPUT_GAMEPAD, index, false});
}

// Each gamepad's messages can overtake another's, so what one says of the others may be out of
// date.
static bool read_gamepad(struct input_reader *reader, const struct message *message)
{
    const uint8_t *at = message->fields;
    unsigned index = get_le(at + 2, 2), present = get_le(at + 4, 2);
    if (index >= GAMEPADS_MAX)
        return true;
    if (!(present >> index & 1))
        unplug(reader, index);
    else
        plug(reader, index,
             (struct gamepad_state){.buttons = get_le(at + 8, 2),
                                    .left_trigger = at[10],
                                    .right_trigger = at[11],
                                    .left_x = signed_le(at + 12),
                                    .left_y = signed_le(at + 14),
                                    .right_x = signed_le(at + 16),
                                    .right_y = signed_le(at + 18)});
    return true;
}

static bool read_arrival(struct input_reader *reader, const struct message *message)
{
    unsigned index = message->fields[0];
    if (index < GAMEPADS_MAX && !(reader->gamepads >> index & 1))
        plug(reader, index, (struct gamepad_state){0});
    return true;
}

static void lift(struct input_reader *reader, int index)
{
    emit(reader, (struct input_event){INPUT_TOUCH, reader->fingers[index], false});
    reader->fingers[index] = reader->fingers[--reader->finger_count];
}

static bool read_touch(struct input_reader *reader, const struct message *message)
{
    const uint8_t *at = message->fields;
    struct input_event touch = {INPUT_TOUCH, get_le(at + 4, 4), true, share_at(at + 8),
                                share_at(at + 12)};
    enum phase phase = at[0];
    int index = 0;
    while (index < reader->finger_count && reader->fingers[index] != touch.code)
        index++;
    if (isnan(touch.x + touch.y))
        return false;
    if (phase == PHASE_DOWN && index == reader->finger_count && index < FINGERS_MAX)
        reader->fingers[reader->finger_count++] = touch.code;
    if (index < reader->finger_count && (phase == PHASE_DOWN || phase == PHASE_MOVE))
        emit(reader, touch);
    else if (index < reader->finger_count && (phase == PHASE_UP || phase == PHASE_CANCEL))
        lift(reader, index);
    while (phase == PHASE_CANCEL_ALL && reader->finger_count)
        lift(reader, 0);
    return true;
}

// The client says how far the pen leans and which way: clockwise, from towards its user.
static void lean(struct pen_state *pen, unsigned tilt, unsigned rotation)
{
    bool is_known = tilt <= 90 && rotation <= 360;
    double out = is_known ? sin(tilt * DEGREE) : 0, up = is_known ? cos(tilt * DEGREE) : 1;
    pen->tilt_x = atan2(-sin(rotation * DEGREE) * out, up) / DEGREE;
    pen->tilt_y = atan2(cos(rotation * DEGREE) * out, up) / DEGREE;
}

static bool read_pen(struct input_reader *reader, const struct message *message)
{
    const uint8_t *at = message->fields;
    struct input_event *pen = &reader->pen;
    enum phase phase = at[0];
    double x = share_at(at + 4), y = share_at(at + 8), pressure = share_at(at + 12);
    if (isnan(x + y + pressure))
        return false;
    unsigned tip = pen->code & (PEN_TOUCHES | PEN_ERASER);
    if (phase <= PHASE_MOVE) {
        bool touches = phase == PHASE_DOWN || phase == PHASE_MOVE;
        tip = (touches ? PEN_TOUCHES : 0) | (at[1] == 2 ? PEN_ERASER : 0);
        *pen = (struct input_event){.pressed = true, .x = x, .y = y};
        pen->pen.pressure = !touches ? 0 : pressure > 0 ? pressure : 1;
        lean(&pen->pen, at[18], get_le(at + 16, 2));
    }
    pen->kind = INPUT_PEN;
    pen->pressed &= phase <= PHASE_MOVE || phase == PHASE_BUTTONS;
    pen->code = pen->pressed ? tip | (at[2] & 7) * PEN_BUTTON_1 : 0;
    emit(reader, *pen);
    return true;
}

static const struct form {
    enum kind kind;
    size_t size; // of its fields, at least
    bool (*read)(struct input_reader *reader, const struct message *message);
} forms[] = {
    {KIND_KEY_DOWN, 6, read_key},
    {KIND_KEY_UP, 6, read_key},
    {KIND_POINTER_TO, 10, read_place},
    {KIND_POINTER_BY, 4, read_motion},
    {KIND_BUTTON_DOWN, 1, read_button},
    {KIND_BUTTON_UP, 1, read_button},
    {KIND_WHEEL, 6, read_wheel},
    {KIND_SIDEWAYS_WHEEL, 2, read_wheel},
    {KIND_TEXT, 0, read_text},
    {KIND_GAMEPAD, 26, read_gamepad},
    {KIND_GAMEPAD_ARRIVAL, 8, read_arrival},
    {KIND_TOUCH, 28, read_touch},
    {KIND_PEN, 28, read_pen},
};

bool input_read(struct input_reader *reader, const uint8_t *body, size_t size, struct error *error)
{
    if (size < HEADER || get_be(body, 4) != size - 4)
        return fail(error, "an input message has another length than it says");
    struct message message = {get_le(body + 4, 4), body + HEADER, size - HEADER};
    for (const struct form *form = forms; form < forms + ARRAY_SIZE(forms); form++) {
        if (form->kind == message.kind &&
            (message.size < form->size || !form->read(reader, &message)))
            return fail(error, "an input message of kind 0x%x is malformed", form->kind);
    }
    return true;
}
