// Viewers on sockets that only pretend, so that minutes can pass at once.
#include <libwebsockets.h>
#include <linux/input-event-codes.h>

#include "unit.h"
#include "web/audience.h"

struct lws {
    struct channel channel;
    struct viewer *viewer;
    bool is_binary, is_unfinished;
};

// In place of the library's.
int lws_frame_is_binary(struct lws *wsi)
{
    return wsi->is_binary;
}

int lws_is_final_fragment(struct lws *wsi)
{
    return !wsi->is_unfinished;
}

size_t lws_remaining_packet_payload(UNUSED struct lws *wsi)
{
    return 0;
}

int lws_callback_on_writable(UNUSED struct lws *wsi)
{
    return 1;
}

void lws_set_timeout(UNUSED struct lws *wsi, UNUSED enum pending_timeout reason, UNUSED int secs)
{
}

int lws_write(UNUSED struct lws *wsi, UNUSED unsigned char *buf, size_t len,
              UNUSED enum lws_write_protocol protocol)
{
    return (int)len;
}

static struct hub hub;
static struct audience audience;
static struct lws first, second;

static void join(struct lws *socket)
{
    *socket = (struct lws){0};
    channel_init(&socket->channel, socket);
    struct message hello = {MESSAGE_HELLO, hub.notice.tokens.of[ROLE_CONTROL], {.any = true}};
    socket->viewer = audience_admit(&audience, &socket->channel, "127.0.0.1", &hello);
}

static int set_up(UNUSED void **state)
{
    hub = (struct hub){exchange_create(), {.abilities.input = true, .ceiling = 20000000}};
    memset(hub.notice.tokens.of[ROLE_CONTROL].text, 'A', TOKEN_LENGTH);
    exchange_set_notice(hub.exchange, &hub.notice);
    audience = (struct audience){&hub};
    join(&first);
    return 0;
}

static int tear_down(UNUSED void **state)
{
    while (audience.count) {
        struct channel *channel = audience.viewers[0]->channel;
        audience_remove(&audience, audience.viewers[0]);
        channel_finish(channel);
    }
    exchange_destroy(hub.exchange);
    return 0;
}

static void say(struct lws *socket, const char *text)
{
    struct message message;
    if (channel_receive(&socket->channel, text, strlen(text), true, &message))
        viewer_receive(socket->viewer, &message);
}

// The start of a keyframe of H.264 with this level.
static void offer_frame(struct lws *socket, uint8_t level)
{
    const uint8_t bytes[] = {0, 0, 1, 0x67, 0x64, 0, level};
    struct letter *frame = wire_video(
        &(struct video_packet){bytes, sizeof bytes, true, .format.picture = {64, 64, 8}});
    viewer_offer(socket->viewer, frame, clock_now());
    letter_release(frame);
}

static void write_all_that_waits(struct lws *socket)
{
    while (channel_backlog(&socket->channel))
        channel_write(&socket->channel, hub.exchange, &hub.census.bytes_sent);
}

static void deliver_first_frame(struct lws *socket)
{
    offer_frame(socket, 40);
    write_all_that_waits(socket);
    say(socket, "{\"type\": \"ack\", \"seq\": 1}");
}

// What it is closed for happened between `before` and now.
static void assert_closes_after(int64_t before, int64_t patience, const char *reason)
{
    audience_tend(&audience, before + patience);
    assert_int_equal(first.channel.close_code, 0);
    audience_tend(&audience, clock_now() + patience + 1);
    assert_int_equal(first.channel.close_code, CLOSE_TOO_SLOW);
    assert_string_equal(first.channel.close_reason, reason);
}

TEST(silence_closes_after_90_seconds)
{
    int64_t before = clock_now();
    say(&first, "{\"type\": \"release\"}");
    assert_closes_after(before, 90 * SECOND, "nothing has been heard for too long");
}

TEST(a_frame_with_no_ack_closes_after_30_seconds)
{
    int64_t before = clock_now();
    offer_frame(&first, 40);
    assert_closes_after(before, 30 * SECOND, "frames are not acknowledged");
}

TEST(an_unfinished_clipboard_closes_after_60_seconds)
{
    int64_t before = clock_now();
    first.is_binary = first.is_unfinished = true;
    say(&first, "\3text");
    assert_closes_after(before, 60 * SECOND, "a message was not finished in time");
}

enum {
    ALL_RELEASED = -1
};

// The code of the next key that the daemon is told of; 0 for none.
static int next_key(void)
{
    struct letter *letter = exchange_take(hub.exchange, TO_DAEMON);
    int code = !letter                          ? 0
               : letter->kind == LETTER_RELEASE ? ALL_RELEASED
                                                : (int)letter->input.code;
    letter_release(letter);
    return code;
}

TEST(a_held_key_is_released_after_2_seconds_of_silence)
{
    int64_t before = clock_now();
    say(&first, "{\"type\": \"key\", \"code\": 29, \"down\": true}");
    assert_int_equal(next_key(), KEY_LEFTCTRL);
    audience_tend(&audience, before + 2 * SECOND);
    assert_int_equal(next_key(), 0);
    audience_tend(&audience, clock_now() + 2 * SECOND + 1);
    assert_int_equal(next_key(), ALL_RELEASED);
    audience_tend(&audience, clock_now() + 3 * SECOND);
    assert_int_equal(next_key(), 0);
}

TEST(a_frame_that_has_not_been_written_cannot_be_acknowledged)
{
    offer_frame(&first, 40);
    say(&first, "{\"type\": \"ack\", \"seq\": 1}");
    assert_int_equal(first.viewer->rate.acknowledged, 0);
    write_all_that_waits(&first);
    say(&first, "{\"type\": \"ack\", \"seq\": 1}");
    assert_int_equal(first.viewer->rate.acknowledged, 1);
}

TEST(a_link_that_has_died_does_not_set_the_bitrate_for_one_that_lives)
{
    const struct demand *demand = &hub.census.wishes.demand;
    int64_t before = clock_now();
    deliver_first_frame(&first);
    offer_frame(&first, 40);
    join(&second);
    first.viewer->rate.estimate = 9000000;
    audience_tend(&audience, before);
    assert_false(demand->thrifty);
    audience_tend(&audience, clock_now() + 2 * SECOND);
    assert_true(demand->thrifty);

    deliver_first_frame(&second);
    second.viewer->rate.estimate = 1000000;
    audience_tend(&audience, before);
    assert_int_equal(demand->bitrate, 9000000);
    audience_tend(&audience, clock_now() + 2 * SECOND);
    assert_int_equal(demand->bitrate, 1000000);
    offer_frame(&second, 40);
    audience_tend(&audience, clock_now() + 2 * SECOND);
    assert_int_equal(demand->bitrate, 9000000);
}

TEST(a_new_level_is_told_like_a_new_format)
{
    deliver_first_frame(&first);
    offer_frame(&first, 40);
    assert_int_equal(channel_backlog(&first.channel), 1);
    offer_frame(&first, 42);
    const struct letter *told = first.channel.outbox[first.channel.written + 1];
    assert_non_null(memmem(told->bytes, told->size, "avc1.64002A", 11));
}

TEST(only_the_last_clipboard_waits_and_a_large_one_is_announced_first)
{
    static const char text[1 << 20];
    hub.notice.abilities.clipboard = true;
    write_all_that_waits(&first);
    for (size_t size = 1; size <= sizeof text; size *= 32) {
        struct letter *copied = wire_clipboard(text, size);
        viewer_offer(first.viewer, copied, clock_now());
        letter_release(copied);
        say(&first, "{\"type\": \"ping\", \"time\": 1}");
    }
    // Four pongs, the announcement, the text, and the fifth pong.
    struct letter **waiting = &first.channel.outbox[first.channel.written];
    assert_int_equal(channel_backlog(&first.channel), 7);
    assert_non_null(memmem(waiting[4]->bytes, waiting[4]->size, "bulk", 4));
    assert_int_equal(waiting[5]->size, 1 + sizeof text);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        CASE(silence_closes_after_90_seconds),
        CASE(a_frame_with_no_ack_closes_after_30_seconds),
        CASE(an_unfinished_clipboard_closes_after_60_seconds),
        CASE(a_held_key_is_released_after_2_seconds_of_silence),
        CASE(a_frame_that_has_not_been_written_cannot_be_acknowledged),
        CASE(a_link_that_has_died_does_not_set_the_bitrate_for_one_that_lives),
        CASE(a_new_level_is_told_like_a_new_format),
        CASE(only_the_last_clipboard_waits_and_a_large_one_is_announced_first),
    };
    return RUN_TESTS(tests, argc, argv);
}
