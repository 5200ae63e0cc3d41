#include "daemon/web/viewer/message.h"

#include <jansson.h>
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/utf8.h"

#define NOTCH 120.0
#define PIXELS_A_NOTCH 10.0
#define HELD_MAX_MS 60000.0

// What hardware encoders and decoders of H.264 take.
#define WINDOW_MIN 160.0
#define WINDOW_MAX 4096.0
#define WINDOW_AREA_MAX (4096.0 * 2304)

static double clamp(double value, double low, double high)
{
    return fmin(fmax(value, low), high);
}

static int side_for(double pixels)
{
    return align_down((int)lround(fmax(pixels, WINDOW_MIN)), 2);
}

static bool read_window(struct message *message, json_t *object)
{
    double width = 0, height = 0, scale = 1;
    if (json_unpack(object, "{s?F s?F s?F}", "width", &width, "height", &height, "scale", &scale))
        return false;
    if (width < 1 || height < 1)
        return true;
    double fit =
        fmin(WINDOW_MAX / fmax(width, height), sqrt(WINDOW_AREA_MAX / width) / sqrt(height));
    fit = fmin(fit, 1);
    message->window =
        (struct window){{side_for(width * fit), side_for(height * fit)}, clamp(scale * fit, 1, 8)};
    return true;
}

// The size is limited as a window's is.
static bool read_settings(struct message *message, json_t *object)
{
    struct picture_choice *picture = &message->settings.picture;
    const char *monitor = "";
    double fps = 0, bitrate = 0;
    int cursor = 0;
    if (json_unpack(object, "{s?s s?F s?F s?i s?b}", "monitor", &monitor, "fps", &fps, "bitrate",
                    &bitrate, "chroma", &picture->chroma, "cursor", &cursor) ||
        !read_window(message, object))
        return false;
    TEXT_COPY(message->settings.monitor, monitor);
    message->settings.draws_cursor = cursor;
    picture->size = message->window.size;
    message->window = (struct window){0};
    picture->fps = fps > 0 ? (int)clamp(fps, FPS_MIN, FPS_MAX) : 0;
    picture->bitrate = bitrate > 0 ? (int)clamp(bitrate, BITRATE_MIN, BITRATE_MAX) : 0;
    return !picture->chroma || picture->chroma == 420 || picture->chroma == 444;
}

// A codec that a later page knows is passed over.
static bool read_codec_format(struct codec_formats *codec_formats, json_t *object)
{
    const char *name = NULL;
    int depth = 8, chroma = 420;
    if (json_unpack(object, "{ss s?i s?i}", "codec", &name, "depth", &depth, "chroma", &chroma))
        return false;
    for (enum codec codec = 0; codec < CODEC_COUNT; codec++) {
        if (strcmp(name, codec_name(codec)) == 0)
            codec_formats->list[codec_formats->count++] =
                (struct codec_format){codec, depth, chroma == 444};
    }
    return true;
}

static bool read_hello(struct message *message, json_t *object)
{
    const char *token = NULL;
    json_t *decodes = NULL;
    int sound = 0;
    if (json_unpack(object, "{ss s?o s?b}", "token", &token, "decodes", &decodes, "sound", &sound))
        return false;
    if (decodes && (!json_is_array(decodes) || json_array_size(decodes) > DECODES_MAX))
        return false;
    message->token = token_from_text(token);
    message->on = sound;
    message->decodes.any = !decodes;
    for (size_t i = 0; i < json_array_size(decodes); i++) {
        if (!read_codec_format(&message->decodes, json_array_get(decodes, i)))
            return false;
    }
    json_t *settings = json_object_get(object, "settings");
    return (!settings || read_settings(message, settings)) && read_window(message, object);
}

static bool read_ack(struct message *message, json_t *object)
{
    json_int_t sequence = 0;
    double held = 0;
    if (json_unpack(object, "{sI s?F}", "seq", &sequence, "held", &held))
        return false;
    message->sequence = (uint32_t)sequence;
    message->held = (int64_t)(clamp(held, 0, HELD_MAX_MS) * MILLISECOND);
    return sequence >= 0 && sequence <= UINT32_MAX;
}

static bool read_ping(struct message *message, json_t *object)
{
    return json_unpack(object, "{sF}", "time", &message->time) == 0;
}

static bool read_pin(struct message *message, json_t *object)
{
    const char *pin = json_string_value(json_object_get(object, "pin"));
    if (pin)
        TEXT_COPY(message->pin, pin);
    return pin != NULL;
}

static bool read_flag(bool *flag, json_t *object, const char *name)
{
    *flag = json_is_true(json_object_get(object, name));
    return json_is_boolean(json_object_get(object, name));
}

static bool read_pause(struct message *message, json_t *object)
{
    return read_flag(&message->on, object, "paused");
}

static bool read_sound(struct message *message, json_t *object)
{
    return read_flag(&message->on, object, "on");
}

static bool read_press(struct message *message, json_t *object, enum input_kind kind)
{
    json_int_t code = json_integer_value(json_object_get(object, "code"));
    message->input = (struct input_event){kind, (uint32_t)code};
    return read_flag(&message->input.pressed, object, "down") && input_code_is_valid(kind, code);
}

static bool read_key(struct message *message, json_t *object)
{
    return read_press(message, object, INPUT_KEY);
}

// Returns false if there are too many.
static bool read_characters(struct message *message, const char *text)
{
    const uint8_t *at = (const uint8_t *)text, *end = at + strlen(text);
    while (at < end && message->typed_count < TYPED_MAX)
        message->typed[message->typed_count++] = utf8_next(&at, end);
    return at == end;
}

static bool read_text(struct message *message, json_t *object)
{
    const char *text = json_string_value(json_object_get(object, "text"));
    return text && read_characters(message, text);
}

static bool read_stroke(struct message *message, json_t *object)
{
    json_int_t code = 0;
    const char *text = "";
    double held = 0;
    int repeats = 0;
    if (json_unpack(object, "{sI s?s s?F s?b}", "code", &code, "text", &text, "held", &held,
                    "repeat", &repeats) ||
        !read_characters(message, text))
        return false;
    message->stroke =
        (struct keystroke){(uint32_t)code, message->typed[0],
                           (int64_t)(clamp(held, 0, HELD_MAX_MS) * MILLISECOND), repeats};
    return input_code_is_valid(INPUT_KEY, code) && message->typed_count <= 1;
}

static bool read_keysym(struct message *message, json_t *object)
{
    return read_press(message, object, INPUT_KEYSYM);
}

static bool read_lock(struct message *message, json_t *object)
{
    return read_press(message, object, INPUT_LOCK);
}

static bool read_button(struct message *message, json_t *object)
{
    return read_press(message, object, INPUT_BUTTON);
}

static bool read_pointer(struct message *message, json_t *object)
{
    struct input_event *input = &message->input;
    input->kind = INPUT_POINTER_TO;
    return json_unpack(object, "{sF sF}", "x", &input->x, "y", &input->y) == 0;
}

static bool read_motion(struct message *message, json_t *object)
{
    struct input_event *input = &message->input;
    input->kind = INPUT_POINTER_BY;
    return json_unpack(object, "{sF sF}", "dx", &input->x, "dy", &input->y) == 0;
}

// Whole notches come from a wheel, and anything else from a touchpad.
static bool read_wheel(struct message *message, json_t *object)
{
    if (!read_motion(message, object))
        return false;
    double x = message->input.x / NOTCH, y = message->input.y / NOTCH;
    if (x == trunc(x) && y == trunc(y) && (x != 0 || y != 0))
        message->input = (struct input_event){INPUT_WHEEL_STEPS, .x = x, .y = y};
    else
        message->input = (struct input_event){INPUT_WHEEL_SMOOTH, .x = x * PIXELS_A_NOTCH,
                                              .y = y * PIXELS_A_NOTCH};
    return true;
}

static bool read_gamepad(struct message *message, json_t *object)
{
    int buttons = 0, triggers[2] = {0}, sticks[4] = {0};
    if (!read_press(message, object, INPUT_GAMEPAD) ||
        json_unpack(object, "{s?i s?[ii!] s?[iiii!]}", "buttons", &buttons, "triggers", triggers,
                    triggers + 1, "sticks", sticks, sticks + 1, sticks + 2, sticks + 3))
        return false;
    message->input.gamepad = (struct gamepad_state){
        .buttons = (uint16_t)buttons,
        .left_trigger = (uint8_t)clamp_int(triggers[0], 0, UINT8_MAX),
        .right_trigger = (uint8_t)clamp_int(triggers[1], 0, UINT8_MAX),
        .left_x = (int16_t)clamp_int(sticks[0], -INT16_MAX, INT16_MAX),
        .left_y = (int16_t)clamp_int(sticks[1], -INT16_MAX, INT16_MAX),
        .right_x = (int16_t)clamp_int(sticks[2], -INT16_MAX, INT16_MAX),
        .right_y = (int16_t)clamp_int(sticks[3], -INT16_MAX, INT16_MAX),
    };
    return true;
}

static const struct reader {
    const char *name;
    enum message_type type;
    bool (*read)(struct message *message, json_t *object); // NULL: it has no fields
} readers[] = {
    {"ack", MESSAGE_ACK, read_ack},
    {"hello", MESSAGE_HELLO, read_hello},
    {"ping", MESSAGE_PING, read_ping},
    {"keyframe", MESSAGE_KEYFRAME, NULL},
    {"pause", MESSAGE_PAUSE, read_pause},
    {"sound", MESSAGE_SOUND, read_sound},
    {"key", MESSAGE_INPUT, read_key},
    {"button", MESSAGE_INPUT, read_button},
    {"pointer", MESSAGE_INPUT, read_pointer},
    {"motion", MESSAGE_INPUT, read_motion},
    {"wheel", MESSAGE_INPUT, read_wheel},
    {"release", MESSAGE_RELEASE, NULL},
    {"resize", MESSAGE_RESIZE, read_window},
    {"settings", MESSAGE_SETTINGS, read_settings},
    {"keysym", MESSAGE_INPUT, read_keysym},
    {"lock", MESSAGE_INPUT, read_lock},
    {"pair", MESSAGE_PAIR, read_pin},
    {"gamepad", MESSAGE_INPUT, read_gamepad},
    {"press", MESSAGE_PRESS, read_stroke},
    {"hold", MESSAGE_HOLD, read_stroke},
    {"text", MESSAGE_TEXT, read_text},
    {"focus", MESSAGE_FOCUS, NULL},
    {"peek", MESSAGE_PEEK, NULL},
};

static bool parse_text(struct message *message, const char *text, size_t size, struct error *error)
{
    json_auto_t *object = json_loadb(text, size, JSON_REJECT_DUPLICATES, NULL);
    const char *type = json_string_value(json_object_get(object, "type"));
    if (!type)
        return fail(error, "a message is not a JSON object with a type");
    for (const struct reader *reader = readers; reader < readers + ARRAY_SIZE(readers); reader++) {
        if (strcmp(type, reader->name) != 0)
            continue;
        message->type = reader->type;
        return !reader->read || reader->read(message, object) ||
               fail(error, "a field of the message \"%s\" is missing or wrong", reader->name);
    }
    message->type = MESSAGE_REQUEST;
    return request_parse(&message->request, type, object, error);
}

static bool parse_clip(struct message *message, const char *bytes, size_t size, struct error *error)
{
    if (size < CLIP_HEADER || (uint8_t)bytes[1] > CLIP_IMAGE ||
        (uint8_t)bytes[2] > REPLACES_NO_COPY)
        return fail(error, "a clip's header is wrong");
    *message = (struct message){MESSAGE_CLIPBOARD, .clip_kind = (uint8_t)bytes[1],
                                .replaces = (uint8_t)bytes[2], .text = bytes + CLIP_HEADER,
                                .text_size = size - CLIP_HEADER};
    return true;
}

size_t message_size_limit(const uint8_t *start, size_t size, bool is_binary)
{
    if (!is_binary)
        return TEXT_MESSAGE_MAX;
    return !size || *start == BINARY_CLIP ? CLIP_HEADER + CLIPBOARD_IMAGE_LIMIT
                                          : 1 + CLIPBOARD_LIMIT;
}

bool message_parse(struct message *message, const void *bytes, size_t size, bool is_binary,
                   struct error *error)
{
    const char *text = bytes;
    *message = (struct message){0};
    if (size > message_size_limit(bytes, size, is_binary))
        return fail(error, "a message is too large");
    if (!is_binary)
        return parse_text(message, text, size, error);
    if (size && (text[0] == BINARY_FILE || text[0] == BINARY_MICROPHONE)) {
        *message = (struct message){text[0] == BINARY_FILE ? MESSAGE_FILE : MESSAGE_MICROPHONE,
                                    .text = text + 1, .text_size = size - 1};
        return true;
    }
    if (size && text[0] == BINARY_CLIP)
        return parse_clip(message, text, size, error);
    if (size == 0 || text[0] != BINARY_CLIPBOARD)
        return fail(error, "a binary message is of an unknown kind");
    *message = (struct message){MESSAGE_CLIPBOARD, .text = text + 1, .text_size = size - 1};
    return true;
}
