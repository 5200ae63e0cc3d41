// The kernel leaves force feedback to whoever made the device: a game uploads effects and starts
// them, and they are timed and added up here.
#include "daemon/input/gamepad.h"

#include <errno.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/timer.h"
#include "daemon/input/uinput.h"

enum {
    EFFECTS_MAX = 16,
    // SDL finds its mapping by these, and by the order of the buttons and axes.
    VENDOR = 0x045e,
    PRODUCT = 0x028e,
    RELEASE = 0x0114,
};

static const struct {
    uint16_t bit, code;
} buttons[] = {
    {GAMEPAD_A, BTN_A},
    {GAMEPAD_B, BTN_B},
    {GAMEPAD_X, BTN_X},
    {GAMEPAD_Y, BTN_Y},
    {GAMEPAD_LEFT_BUMPER, BTN_TL},
    {GAMEPAD_RIGHT_BUMPER, BTN_TR},
    {GAMEPAD_BACK, BTN_SELECT},
    {GAMEPAD_START, BTN_START},
    {GAMEPAD_GUIDE, BTN_MODE},
    {GAMEPAD_LEFT_STICK, BTN_THUMBL},
    {GAMEPAD_RIGHT_STICK, BTN_THUMBR},
};

struct effect {
    struct rumble strength;
    int64_t delay, length; // a length of 0: until it is stopped
    int plays_left;        // the present one included
    int64_t start;         // of the present one, after its delay
};

struct gamepad {
    struct libevdev_uinput *device;
    sd_event_source *requests;
    struct timer next_change;
    struct effect effects[EFFECTS_MAX];
    uint16_t gain;
    struct rumble reported;
    void (*on_rumble)(void *data, struct rumble rumble);
    void *data;
};

// Returns when it next starts or stops.
static int64_t advance(struct effect *effect, int64_t now)
{
    if (effect->plays_left && effect->length && now >= effect->start + effect->length) {
        int64_t period = effect->delay + effect->length;
        int64_t ended =
            earlier((now - effect->start - effect->length) / period + 1, effect->plays_left);
        effect->plays_left -= (int)ended;
        effect->start += ended * period;
    }
    if (!effect->plays_left)
        return NEVER;
    if (now < effect->start)
        return effect->start;
    return effect->length ? effect->start + effect->length : NEVER;
}

static void update_motors(void *data)
{
    struct gamepad *gamepad = data;
    int64_t now = clock_now(), next = NEVER, low = 0, high = 0;
    for (struct effect *effect = gamepad->effects; effect < gamepad->effects + EFFECTS_MAX;
         effect++) {
        next = earlier(next, advance(effect, now));
        if (effect->plays_left && now >= effect->start) {
            low += effect->strength.low;
            high += effect->strength.high;
        }
    }
    if (next != NEVER)
        timer_start(&gamepad->next_change, next - now);
    struct rumble rumble = {earlier(low * gamepad->gain / UINT16_MAX, UINT16_MAX),
                            earlier(high * gamepad->gain / UINT16_MAX, UINT16_MAX)};
    if (rumble.low == gamepad->reported.low && rumble.high == gamepad->reported.high)
        return;
    gamepad->reported = rumble;
    gamepad->on_rumble(gamepad->data, rumble);
}

// As on a real pad, a periodic effect drives both motors.
static struct rumble strength_of(const struct ff_effect *effect)
{
    if (effect->type == FF_RUMBLE)
        return (struct rumble){effect->u.rumble.strong_magnitude, effect->u.rumble.weak_magnitude};
    uint16_t both = min_int(2 * abs(effect->u.periodic.magnitude), UINT16_MAX);
    return (struct rumble){both, both};
}

// The game waits for the answer. An effect that plays starts again with its new values.
static void upload(struct gamepad *gamepad, int fd, uint32_t request_id)
{
    struct uinput_ff_upload request = {.request_id = request_id};
    if (ioctl(fd, UI_BEGIN_FF_UPLOAD, &request) < 0)
        return;
    bool fits = request.effect.id >= 0 && request.effect.id < EFFECTS_MAX;
    if (fits) {
        struct effect *effect = &gamepad->effects[request.effect.id];
        effect->strength = strength_of(&request.effect);
        effect->delay = request.effect.replay.delay * MILLISECOND;
        effect->length = request.effect.replay.length * MILLISECOND;
        effect->start = clock_now() + effect->delay;
    }
    request.retval = fits ? 0 : -ENOSPC;
    ioctl(fd, UI_END_FF_UPLOAD, &request);
}

// The kernel has stopped the effect already.
static void erase(int fd, uint32_t request_id)
{
    struct uinput_ff_erase request = {.request_id = request_id};
    if (ioctl(fd, UI_BEGIN_FF_ERASE, &request) == 0)
        ioctl(fd, UI_END_FF_ERASE, &request);
}

static void play(struct effect *effect, int times)
{
    effect->plays_left = max_int(times, 0);
    effect->start = clock_now() + effect->delay;
}

static int on_request(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events, void *data)
{
    struct gamepad *gamepad = data;
    struct kernel_event event;
    if (read(fd, &event, sizeof event) != sizeof event)
        return 0;
    if (event.type == EV_UINPUT && event.code == UI_FF_UPLOAD)
        upload(gamepad, fd, event.value);
    else if (event.type == EV_UINPUT && event.code == UI_FF_ERASE)
        erase(fd, event.value);
    else if (event.type == EV_FF && event.code == FF_GAIN)
        gamepad->gain = clamp_int(event.value, 0, UINT16_MAX);
    else if (event.type == EV_FF && event.code < EFFECTS_MAX)
        play(&gamepad->effects[event.code], event.value);
    update_motors(gamepad);
    return 0;
}

static struct libevdev *describe(void)
{
    static const uint16_t sticks[] = {ABS_X, ABS_Y, ABS_RX, ABS_RY};
    static const uint16_t effects[] = {FF_RUMBLE,   FF_PERIODIC, FF_SQUARE,
                                       FF_TRIANGLE, FF_SINE,     FF_GAIN};
    struct libevdev *pad = uinput_describe("Microsoft X-Box 360 pad");
    libevdev_set_id_bustype(pad, BUS_USB);
    libevdev_set_id_vendor(pad, VENDOR);
    libevdev_set_id_product(pad, PRODUCT);
    libevdev_set_id_version(pad, RELEASE);
    for (size_t i = 0; i < ARRAY_SIZE(buttons); i++)
        libevdev_enable_event_code(pad, EV_KEY, buttons[i].code, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(sticks); i++)
        uinput_add_axis(pad, sticks[i], INT16_MIN, INT16_MAX, 0);
    uinput_add_axis(pad, ABS_Z, 0, UINT8_MAX, 0);
    uinput_add_axis(pad, ABS_RZ, 0, UINT8_MAX, 0);
    uinput_add_axis(pad, ABS_HAT0X, -1, 1, 0);
    uinput_add_axis(pad, ABS_HAT0Y, -1, 1, 0);
    for (size_t i = 0; i < ARRAY_SIZE(effects); i++)
        libevdev_enable_event_code(pad, EV_FF, effects[i], NULL);
    return pad;
}

struct gamepad *gamepad_create(sd_event *loop, void (*on_rumble)(void *data, struct rumble rumble),
                               void *data, struct error *error)
{
    struct libevdev_uinput *device = uinput_create(describe(), error);
    if (!device)
        return NULL;
    struct gamepad *gamepad = NEW(struct gamepad);
    *gamepad = (struct gamepad){
        .device = device, .gain = UINT16_MAX, .on_rumble = on_rumble, .data = data};
    timer_init(&gamepad->next_change, loop, update_motors, gamepad);
    int result = sd_event_add_io(loop, &gamepad->requests, libevdev_uinput_get_fd(device), EPOLLIN,
                                 on_request, gamepad);
    if (result >= 0)
        return gamepad;
    error_set(error, "cannot watch " UINPUT_PATH ": %s", strerror(-result));
    gamepad_destroy(gamepad);
    return NULL;
}

void gamepad_destroy(struct gamepad *gamepad)
{
    if (!gamepad)
        return;
    sd_event_source_disable_unref(gamepad->requests);
    timer_finish(&gamepad->next_change);
    libevdev_uinput_destroy(gamepad->device);
    free(gamepad);
}

static int hat(const struct gamepad_state *state, uint16_t negative, uint16_t positive)
{
    return !!(state->buttons & positive) - !!(state->buttons & negative);
}

// The kernel's y points down.
static int flip(int16_t y)
{
    return min_int(-y, INT16_MAX);
}

// The kernel passes on only what has changed.
void gamepad_set_state(struct gamepad *gamepad, const struct gamepad_state *state)
{
    const struct {
        uint16_t code;
        int value;
    } axes[] = {
        {ABS_X, state->left_x},
        {ABS_Y, flip(state->left_y)},
        {ABS_Z, state->left_trigger},
        {ABS_RX, state->right_x},
        {ABS_RY, flip(state->right_y)},
        {ABS_RZ, state->right_trigger},
        {ABS_HAT0X, hat(state, GAMEPAD_LEFT, GAMEPAD_RIGHT)},
        {ABS_HAT0Y, hat(state, GAMEPAD_UP, GAMEPAD_DOWN)},
    };
    for (size_t i = 0; i < ARRAY_SIZE(buttons); i++)
        libevdev_uinput_write_event(gamepad->device, EV_KEY, buttons[i].code,
                                    !!(state->buttons & buttons[i].bit));
    for (size_t i = 0; i < ARRAY_SIZE(axes); i++)
        libevdev_uinput_write_event(gamepad->device, EV_ABS, axes[i].code, axes[i].value);
    libevdev_uinput_write_event(gamepad->device, EV_SYN, SYN_REPORT, 0);
}
