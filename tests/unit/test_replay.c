// What a replay keeps at its two limits, on a simulated clock.
#include "base/limits.h"
#include "daemon/output/replay.h"
#include "unit.h"

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names
struct stored_packet *__real_store_video(const struct video_packet *packet);
struct stored_packet *__wrap_store_video(const struct video_packet *packet);

// A packet counts with its size, but takes no memory.
struct stored_packet *__wrap_store_video(const struct video_packet *packet)
{
    struct video_packet empty = *packet;
    empty.size = 0;
    struct stored_packet *stored = __real_store_video(&empty);
    stored->size = packet->size;
    return stored;
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

// One frame a second, of which every second one is a keyframe.
static void feed(struct replay *replay, int first, int last, size_t size)
{
    for (int second = first; second <= last; second++)
        replay->video.packet(replay, &(struct video_packet){.data = (const uint8_t *)"",
                                                            .size = size,
                                                            .time = second * SECOND,
                                                            .keyframe = second % 2 == 0});
}

static int64_t first_kept(const struct replay *replay)
{
    const struct stored_packet *oldest = (const struct stored_packet *)replay->packets.first;
    assert_true(oldest && oldest->video.keyframe);
    return oldest->video.time / SECOND;
}

static void start(struct replay *replay)
{
    replay_init(replay, NULL);
    replay->length = REPLAY_SECONDS_MAX * SECOND;
}

TEST(ten_minutes_are_kept_and_no_more)
{
    struct replay replay;
    start(&replay);
    feed(&replay, 0, 601, 1000);
    assert_int_equal(first_kept(&replay), 0);
    feed(&replay, 602, 602, 1000);
    assert_int_equal(first_kept(&replay), 2);
    replay_finish(&replay);
}

TEST(two_gibibytes_are_kept_and_no_more)
{
    struct replay replay;
    start(&replay);
    feed(&replay, 0, 127, 16 << 20);
    assert_int_equal(replay.packets.bytes, (size_t)2 << 30);
    feed(&replay, 128, 128, 1);
    assert_int_equal(first_kept(&replay), 2);
    replay_finish(&replay);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ten_minutes_are_kept_and_no_more),
        cmocka_unit_test(two_gibibytes_are_kept_and_no_more),
    };
    return RUN_TESTS(tests, argc, argv);
}
