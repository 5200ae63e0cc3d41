// Viewers on sockets that only pretend, so that minutes can pass at once. The daemon's loop never
// runs, and so neither does a desktop or an engine.
#include <libwebsockets.h>
#include <linux/input-event-codes.h>

#include "daemon/stream/stream.h"
#include "daemon/stream/streams.h"
#include "daemon/web/viewer/viewer.h"
#include "unit.h"

enum {
    MBIT = 1000000
};

struct lws {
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

// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name
struct desktop_abilities __wrap_controls_abilities(const struct controls *controls);
// NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
struct desktop_abilities __wrap_controls_abilities(UNUSED const struct controls *controls)
{
    return (struct desktop_abilities){.input = true, .clipboard = true};
}

// The code of the last key that the desktop was told of, negative for a release.
static int last_key;

static bool inject(UNUSED struct injector *injector, const struct input_event *event)
{
    last_key = (int)event->code * (event->pressed ? 1 : -1);
    return true;
}

static struct host host;
static struct site site;
static struct lws first, second;

static void say(struct lws *socket, const char *text)
{
    viewer_receive(socket->viewer, text, strlen(text));
}

static void join(struct lws *socket, enum role role)
{
    char hello[128];
    snprintf(hello, sizeof hello, "{\"type\": \"hello\", \"token\": \"%s\"}",
             site.tokens.of[role].text);
    *socket = (struct lws){viewer_create(&site, socket, "127.0.0.1")};
    say(socket, hello);
}

static int set_up(UNUSED void **state)
{
    static const struct injector_type injector_type = {.kinds = 1 << INPUT_KEY, .send = inject};
    static struct injector injector = {&injector_type};
    static const struct desktop_events never_called;
    host = (struct host){.instance = "test"};
    config_defaults(&host.config);
    assert_true(sd_event_new(&host.loop) >= 0);
    host.desktop = desktop_create(host.loop, &host.config, host.instance, &never_called, NULL);
    host.streams = streams_create(&host);
    host.clients = clients_create(&host);
    seat_set_injector(controls_seat(desktop_controls(host.desktop)), &injector);
    site = (struct site){&host};
    for (enum role role = 0; role < ROLE_COUNT; role++)
        memset(site.tokens.of[role].text, 'A' + (int)role, TOKEN_LENGTH);
    second.viewer = NULL;
    join(&first, ROLE_CONTROL);
    return 0;
}

static int tear_down(UNUSED void **state)
{
    viewer_destroy(first.viewer);
    viewer_destroy(second.viewer);
    clients_destroy(host.clients);
    streams_destroy(host.streams);
    desktop_destroy(host.desktop);
    sd_event_unref(host.loop);
    return 0;
}

// The start of a keyframe of H.264 with this level.
static void offer_frame(struct lws *socket, uint8_t level)
{
    const uint8_t bytes[] = {0, 0, 1, 0x67, 0x64, 0, level};
    struct client *client = socket->viewer->client;
    client->video.packet(
        client, &(struct video_packet){bytes, sizeof bytes, true, .format.picture = {64, 64, 8}});
}

static void write_all_that_waits(struct lws *socket)
{
    while (socket->viewer->channel.outbox.count)
        viewer_write(socket->viewer);
}

static void deliver_first_frame(struct lws *socket)
{
    offer_frame(socket, 40);
    write_all_that_waits(socket);
    say(socket, "{\"type\": \"ack\", \"seq\": 1}");
    write_all_that_waits(socket);
}

static const struct outgoing *waiting(int index)
{
    const struct queue_item *item = first.viewer->channel.outbox.first;
    while (index--)
        item = item->next;
    return (const struct outgoing *)item;
}

// What it is closed for happened between `before` and now.
static void assert_closes_after(int64_t before, int64_t patience, const char *reason)
{
    const struct channel *channel = &first.viewer->channel;
    viewer_tend(first.viewer, before + patience);
    assert_int_equal(channel->close_code, 0);
    viewer_tend(first.viewer, clock_now() + patience + 1);
    assert_int_equal(channel->close_code, CLOSE_TOO_SLOW);
    assert_string_equal(channel->close_reason, reason);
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

TEST(a_held_key_is_released_after_2_seconds_of_silence)
{
    int64_t before = clock_now();
    say(&first, "{\"type\": \"key\", \"code\": 29, \"down\": true}");
    viewer_tend(first.viewer, before + 2 * SECOND);
    assert_int_equal(last_key, KEY_LEFTCTRL);
    viewer_tend(first.viewer, clock_now() + 2 * SECOND + 1);
    assert_int_equal(last_key, -KEY_LEFTCTRL);
}

TEST(a_frame_that_has_not_been_written_cannot_be_acknowledged)
{
    offer_frame(&first, 40);
    say(&first, "{\"type\": \"ack\", \"seq\": 1}");
    assert_int_equal(first.viewer->client->link.acknowledged, 0);
    write_all_that_waits(&first);
    say(&first, "{\"type\": \"ack\", \"seq\": 1}");
    assert_int_equal(first.viewer->client->link.acknowledged, 1);
}

// Returns the pace of its stream afterwards.
static struct stream_pace set_link(struct lws *socket, enum flow flow, int bitrate)
{
    struct subscriber *video = &socket->viewer->client->video;
    video->flow = flow;
    video->bitrate = bitrate;
    subscriber_update(video);
    return video->stream->pace;
}

TEST(guests_get_the_bitrate_of_the_fastest_link_that_lives)
{
    viewer_destroy(first.viewer);
    join(&first, ROLE_VIEW);
    join(&second, ROLE_VIEW);
    assert_int_equal(set_link(&first, FLOW_READY, 9 * MBIT).mode, PACE_RUN);
    assert_int_equal(set_link(&first, FLOW_STALLED, 9 * MBIT).mode, PACE_PREVIEW);
    assert_int_equal(set_link(&second, FLOW_READY, MBIT).bitrate, MBIT);
    assert_int_equal(set_link(&first, FLOW_BEHIND, 9 * MBIT).bitrate, 9 * MBIT);
    assert_int_equal(set_link(&first, FLOW_BEHIND, 9 * MBIT).mode, PACE_RUN);
    assert_int_equal(set_link(&second, FLOW_BEHIND, MBIT).mode, PACE_HOLD);
    set_link(&first, FLOW_STALLED, 9 * MBIT);
    assert_int_equal(set_link(&second, FLOW_READY, 900 * MBIT).bitrate, host.config.bitrate);
}

TEST(a_link_counts_as_stalled_once_it_has_been_silent_for_a_second)
{
    struct client *client = first.viewer->client;
    deliver_first_frame(&first);
    offer_frame(&first, 40);
    client->link.flight[2].time -= 2 * SECOND;
    client->link.last_arrival -= 2 * SECOND;
    client_tend(client);
    assert_int_equal(client->video.flow, FLOW_STALLED);
}

TEST(of_two_with_control_the_one_at_the_keyboard_sets_the_pace)
{
    join(&second, ROLE_CONTROL);
    say(&first, "{\"type\": \"key\", \"code\": 29, \"down\": true}");
    set_link(&second, FLOW_READY, 9 * MBIT);
    assert_int_equal(set_link(&first, FLOW_READY, MBIT).bitrate, MBIT);
    assert_int_equal(set_link(&first, FLOW_BEHIND, MBIT).mode, PACE_HOLD);
    assert_int_equal(set_link(&first, FLOW_STALLED, MBIT).bitrate, 9 * MBIT);
}

TEST(a_new_level_is_told_like_a_new_format)
{
    deliver_first_frame(&first);
    offer_frame(&first, 40);
    assert_int_equal(first.viewer->channel.outbox.count, 1);
    offer_frame(&first, 42);
    assert_non_null(memmem(waiting(1)->bytes, waiting(1)->size, "avc1.64002A", 11));
}

TEST(only_the_last_clipboard_waits_and_a_large_one_is_announced_first)
{
    static char text[1 << 20];
    struct error error;
    memset(text, 'a', sizeof text);
    write_all_that_waits(&first);
    for (size_t size = 1; size <= sizeof text; size *= 32) {
        struct clip *clip = clip_create(CLIP_TEXT, text, size, &error);
        first.viewer->client->events->copied(first.viewer, clip, NULL);
        clip_unref(clip);
        say(&first, "{\"type\": \"ping\", \"time\": 1}");
    }
    // Four pongs, the announcement, the text, and the fifth pong.
    assert_int_equal(first.viewer->channel.outbox.count, 7);
    assert_non_null(memmem(waiting(4)->bytes, waiting(4)->size, "bulk", 4));
    assert_int_equal(waiting(5)->size, 1 + sizeof text);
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
        CASE(guests_get_the_bitrate_of_the_fastest_link_that_lives),
        CASE(a_link_counts_as_stalled_once_it_has_been_silent_for_a_second),
        CASE(of_two_with_control_the_one_at_the_keyboard_sets_the_pace),
        CASE(a_new_level_is_told_like_a_new_format),
        CASE(only_the_last_clipboard_waits_and_a_large_one_is_announced_first),
    };
    return RUN_TESTS(tests, argc, argv);
}
