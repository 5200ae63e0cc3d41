// A viewer's gamepad, from its message to the seat's pad and back. The kernel's side of a pad is
// tested in the guest.
#include "daemon/web/viewer/peripherals.h"
#include "unit.h"

// In place of gamepad.c, and of the library.
static struct gamepad {
    bool is_plugged;
    struct gamepad_state state;
    void (*on_rumble)(void *data, struct rumble rumble);
    void *data;
} pad;

struct gamepad *gamepad_create(UNUSED sd_event *loop,
                               void (*on_rumble)(void *data, struct rumble rumble), void *data,
                               UNUSED struct error *error)
{
    assert_false(pad.is_plugged);
    pad = (struct gamepad){.is_plugged = true, .on_rumble = on_rumble, .data = data};
    return &pad;
}

void gamepad_destroy(struct gamepad *gamepad)
{
    if (gamepad)
        gamepad->is_plugged = false;
}

void gamepad_set_state(struct gamepad *gamepad, const struct gamepad_state *state)
{
    assert_true(gamepad->is_plugged);
    gamepad->state = *state;
}

int lws_callback_on_writable(struct lws *wsi);
int lws_callback_on_writable(UNUSED struct lws *wsi)
{
    return 1;
}

static struct host host;
static struct seat *seat;
static struct client client;
static struct channel channel;
static struct peripherals peripherals;

static int set_up(UNUSED void **state)
{
    config_defaults(&host.config);
    assert_true(sd_event_new(&host.loop) >= 0);
    seat = seat_create(host.loop);
    client = (struct client){.host = &host, .role = ROLE_CONTROL, .hands = seat_join(seat)};
    channel_init(&channel, NULL);
    peripherals_init(&peripherals, &client, &channel);
    return 0;
}

static int tear_down(UNUSED void **state)
{
    peripherals_finish(&peripherals);
    seat_leave(client.hands);
    seat_destroy(seat);
    channel_finish(&channel);
    sd_event_unref(host.loop);
    assert_false(pad.is_plugged);
    return 0;
}

static bool say(const char *fields)
{
    char text[256];
    int size = snprintf(text, sizeof text, "{\"type\": \"gamepad\", %s}", fields);
    struct message message;
    struct error error;
    if (!message_parse(&message, text, size, false, &error))
        return false;
    assert_int_equal(message.type, MESSAGE_INPUT);
    seat_send(client.hands, &message.input);
    return true;
}

TEST(a_pad_follows_its_messages)
{
    assert_true(say("\"code\": 3, \"down\": true, \"buttons\": 4097, \"triggers\": [7, 999], "
                    "\"sticks\": [1, -2, 99999, -99999]"));
    assert_memory_equal(&pad.state, (&(struct gamepad_state){4097, 7, 255, 1, -2, 32767, -32767}),
                        sizeof pad.state);
    assert_false(say("\"code\": 16, \"down\": true"));
    assert_false(say("\"code\": 3, \"down\": true, \"sticks\": [0, 0]"));
    assert_true(say("\"code\": 3, \"down\": false"));
    assert_false(pad.is_plugged);
}

TEST(the_last_rumble_reaches_a_viewer_that_is_behind)
{
    static const char last[] = "{\"type\":\"rumble\",\"code\":3,\"low\":5000,\"high\":9}";
    assert_true(say("\"code\": 3, \"down\": true"));
    for (int low = 1; low <= 5000; low++)
        pad.on_rumble(pad.data, (struct rumble){(uint16_t)low, 9});
    assert_int_equal(channel.close_code, 0);
    while (channel.outbox.count)
        free(channel_next(&channel));
    peripherals_tend(&peripherals);
    assert_int_equal(channel.outbox.count, 1);
    const struct outgoing *message = (struct outgoing *)channel.outbox.first;
    assert_int_equal(message->size, strlen(last));
    assert_memory_equal(message->bytes, last, strlen(last));
}

TEST(a_pad_is_unplugged_when_input_is_turned_off)
{
    assert_true(say("\"code\": 0, \"down\": true, \"buttons\": 1"));
    peripherals_tend(&peripherals);
    assert_true(pad.is_plugged);
    host.config.input = false;
    peripherals_tend(&peripherals);
    assert_false(pad.is_plugged);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(a_pad_follows_its_messages),
        CASE(the_last_rumble_reaches_a_viewer_that_is_behind),
        CASE(a_pad_is_unplugged_when_input_is_turned_off),
    };
    return RUN_TESTS(tests, argc, argv);
}
