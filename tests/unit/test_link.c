// A link's estimate and bitrate in a closed loop with the engine's pacer, over a simulated link.
#include <math.h>

#include "base/limits.h"
#include "daemon/client/link.h"
#include "engine/pacer.h"
#include "unit.h"

enum {
    MBIT = 1000000,
    CEILING = 20 * MBIT,
    FPS = 60,
    QUEUE = 1024,
    // From taking a frame to sending it, in ticks of 1 ms. A hold comes too late for that frame.
    ENCODE_TICKS = 8
};

struct world {
    struct link link;
    struct pacer pacer;
    int64_t now;
    uint64_t seed;

    double speed;       // of the link, in bits a second
    int64_t round_trip; // of an empty one
    int64_t decoding;   // how long the viewer takes for a frame
    int64_t dozing;     // it looks at its socket only this often, and cannot tell what it held
    double appetite;    // the most bits that a frame of the scene can use
    double keyframe;    // the bits of one; 0: no more than any other frame's
    int spoilt;         // frames in a hundred that lose a packet, and wait for it to come again
    bool has_bbr;       // which slows down for 200 ms every ten seconds
    int ceiling;
    bool is_shared; // another consumer keeps the bitrate up, and nothing is held

    int64_t probe_returns; // 0: none is on its way
    int64_t next_picture, encoded_at, decoder_free;
    size_t encoded_size;
    bool has_picture, needs_keyframe, is_keyframe;
    uint32_t carried; // the last frame that has left the link
    struct {
        int64_t sent, arrives, acknowledged;
        double bits_left;
    } frames[QUEUE];
};

// Of one stretch of time.
struct outcome {
    int64_t worst_delay;
    double bitrate; // delivered
    int frames, skipped, lowest_bitrate, lowest_estimate, highest_estimate;
};

static struct world *create_world(double speed, int round_trip_ms)
{
    static struct world world;
    world = (struct world){.now = 100 * SECOND, .seed = 1, .speed = speed, .appetite = CEILING};
    world.round_trip = round_trip_ms * MILLISECOND;
    world.ceiling = CEILING;
    link_init(&world.link);
    pacer_init(&world.pacer, FPS, CEILING);
    return &world;
}

static void encode(struct world *world)
{
    if (world->now >= world->next_picture) {
        world->next_picture = world->now - world->now % (SECOND / FPS) + SECOND / FPS;
        world->has_picture = true;
    }
    bool is_held = !world->is_shared && link_is_behind(&world->link, world->now);
    pacer_set_hold(&world->pacer, is_held, world->now);
    world->pacer.preview = !world->is_shared && link_is_untried(&world->link);
    bool has_had_keyframe = world->pacer.preview && world->pacer.last;
    if (!world->has_picture || has_had_keyframe || world->encoded_size || is_held ||
        world->now < pacer_next_frame(&world->pacer))
        return;
    if (!world->is_shared)
        pacer_set_bitrate(&world->pacer, min_int(world->link.bitrate, world->ceiling));
    double bits = fmin((double)pacer_take(&world->pacer, world->now, FRAME_NEW), world->appetite);
    world->is_keyframe = world->keyframe && world->needs_keyframe;
    bits = world->is_keyframe ? world->keyframe : bits;
    world->encoded_size = (size_t)(bits * random_int(&world->seed, 80, 120) / 800);
    world->encoded_at = world->now + ENCODE_TICKS * MILLISECOND;
    world->has_picture = false;
    pacer_spend(&world->pacer, world->encoded_size, false);
}

// After a skip, any frame that comes when the link has drained stands for the keyframe.
static void send_encoded(struct world *world, struct outcome *outcome)
{
    if (!world->encoded_size || world->now < world->encoded_at)
        return;
    world->needs_keyframe = world->needs_keyframe ? link_is_behind(&world->link, world->now)
                                                  : link_must_skip(&world->link, world->now);
    outcome->skipped += world->needs_keyframe;
    if (!world->needs_keyframe) {
        uint32_t sequence =
            link_send(&world->link, world->encoded_size, world->is_keyframe, world->now);
        world->frames[sequence % QUEUE].sent = world->now;
        world->frames[sequence % QUEUE].bits_left = 8 * (double)world->encoded_size;
    }
    world->encoded_size = 0;
}

static void carry(struct world *world, struct outcome *outcome)
{
    bool is_pausing = world->has_bbr && world->now % (10 * SECOND) >= 9750 * MILLISECOND;
    double speed = is_pausing ? MBIT : world->speed;
    for (double room = speed / 1000; room > 0 && world->carried != world->link.sent;) {
        __auto_type frame = &world->frames[(world->carried + 1) % QUEUE];
        double bits = fmin(room, frame->bits_left);
        room -= bits;
        outcome->bitrate += bits;
        frame->bits_left -= bits;
        if (frame->bits_left > 0)
            return;
        world->carried++;
        frame->arrives = world->now + world->round_trip / 2;
        if (world->spoilt && random_int(&world->seed, 0, 99) < world->spoilt)
            frame->arrives += world->round_trip * random_int(&world->seed, 1, 2);
        frame->arrives = later(frame->arrives, world->frames[(world->carried - 1) % QUEUE].arrives);
        frame->acknowledged = (int64_t)fmax((double)frame->arrives, (double)world->decoder_free);
        world->decoder_free = frame->acknowledged + world->decoding;
        outcome->frames++;
        if (frame->arrives - frame->sent > outcome->worst_delay)
            outcome->worst_delay = frame->arrives - frame->sent;
    }
}

static void acknowledge(struct world *world)
{
    if (world->dozing && world->now % world->dozing)
        return;
    while (world->link.acknowledged != world->carried) {
        uint32_t sequence = world->link.acknowledged + 1;
        __auto_type frame = &world->frames[sequence % QUEUE];
        if (world->now < frame->acknowledged + world->round_trip / 2)
            return;
        assert_true(link_acknowledge(&world->link, sequence, frame->acknowledged - frame->arrives,
                                     world->ceiling, world->now));
    }
}

static void probe(struct world *world)
{
    if (link_start_probe(&world->link, world->now))
        world->probe_returns = world->now + world->round_trip;
    if (world->probe_returns && world->now >= world->probe_returns) {
        link_finish_probe(&world->link, world->now);
        world->probe_returns = 0;
    }
}

static struct outcome run(struct world *world, double seconds)
{
    struct outcome outcome = {.lowest_bitrate = BITRATE_MAX, .lowest_estimate = BITRATE_MAX};
    for (int tick = 0; tick < seconds * 1000; tick++, world->now += MILLISECOND) {
        probe(world);
        encode(world);
        send_encoded(world, &outcome);
        carry(world, &outcome);
        acknowledge(world);
        outcome.lowest_bitrate = min_int(outcome.lowest_bitrate, world->link.bitrate);
        int estimate = link_estimate(&world->link, world->ceiling);
        outcome.lowest_estimate = min_int(outcome.lowest_estimate, estimate);
        outcome.highest_estimate = max_int(outcome.highest_estimate, estimate);
    }
    outcome.bitrate /= seconds;
    return outcome;
}

TEST(from_20_to_3_to_20_the_delay_is_back_in_2_seconds_and_the_bitrate_in_10)
{
    for (int round_trip = 0; round_trip <= 80; round_trip += 20) {
        struct world *world = create_world(20 * MBIT, round_trip);
        run(world, 3);
        double before = run(world, 5).bitrate;
        assert_in_range(before, 15 * MBIT, 20 * MBIT);

        world->speed = 3 * MBIT;
        assert_int_equal(run(world, 2).skipped, 0);
        struct outcome slow = run(world, 30);
        assert_in_range(slow.worst_delay, 0, 150 * MILLISECOND);
        assert_in_range(slow.bitrate, 2.1 * MBIT, 3 * MBIT);
        assert_in_range(slow.frames, 30 * 50, 30 * FPS + 10);
        assert_int_equal(slow.skipped, 0);

        world->speed = 20 * MBIT;
        run(world, 8);
        assert_in_range(run(world, 2).bitrate, 0.85 * before, 20 * MBIT);
    }
}

TEST(a_stream_with_bits_to_spare_does_not_spend_them_after_a_hold)
{
    struct world *world = create_world(20 * MBIT, 0);
    world->appetite = CEILING / 2.0 / FPS;
    run(world, 5);
    world->speed = 3 * MBIT;
    run(world, 0.15);
    world->appetite = CEILING;
    assert_in_range(run(world, 2).worst_delay, 0, 600 * MILLISECOND);
}

TEST(a_long_way_is_not_taken_for_a_slow_link)
{
    struct world *world = create_world(100 * MBIT, 300);
    run(world, 2);
    struct outcome outcome = run(world, 20);
    assert_in_range(outcome.lowest_bitrate, CEILING, BITRATE_MAX);
    assert_in_range(outcome.frames, 20 * FPS - 10, 20 * FPS + 10);
}

TEST(random_loss_is_not_taken_for_a_full_link)
{
    // Of frames of 28 packets, 1 % of loss spoils a quarter, and 3 % over half.
    for (int spoilt = 25; spoilt <= 55; spoilt += 30) {
        struct world *world = create_world(100 * MBIT, 20);
        run(world, 2);
        world->spoilt = spoilt;
        world->has_bbr = true;
        assert_in_range(run(world, 60).lowest_bitrate, CEILING, BITRATE_MAX);
    }
}

TEST(a_way_that_grows_longer_is_learnt)
{
    struct world *world = create_world(100 * MBIT, 10);
    run(world, 5);
    world->round_trip = 150 * MILLISECOND;
    run(world, 15);
    assert_in_range(run(world, 2).bitrate, 16 * MBIT, CEILING);
}

TEST(a_slow_decoder_gets_fewer_frames_and_not_worse_ones)
{
    struct world *world = create_world(100 * MBIT, 10);
    world->decoding = SECOND / 25;
    struct outcome outcome = run(world, 20);
    assert_in_range(outcome.lowest_bitrate, CEILING, BITRATE_MAX);
    assert_in_range(outcome.frames, 20 * 24, 20 * 26);
    assert_int_equal(outcome.skipped, 0);
}

TEST(a_stall_under_small_frames_does_not_cost_the_bitrate)
{
    struct world *world = create_world(100 * MBIT, 10);
    world->appetite = 4000;
    run(world, 3);
    world->speed = 0;
    run(world, 1);
    world->speed = 100 * MBIT;
    assert_in_range(run(world, 3).lowest_bitrate, CEILING, BITRATE_MAX);
}

TEST(a_viewer_that_is_short_of_cpu_under_small_frames_keeps_the_bitrate)
{
    struct world *world = create_world(100 * MBIT, 0);
    world->appetite = 4000;
    world->dozing = 200 * MILLISECOND;
    assert_in_range(run(world, 30).lowest_bitrate, CEILING, BITRATE_MAX);
}

TEST(a_very_slow_link_settles_too)
{
    struct world *world = create_world(0.5 * MBIT, 40);
    run(world, 30);
    struct outcome outcome = run(world, 20);
    assert_in_range(outcome.worst_delay, 0, 200 * MILLISECOND);
    assert_in_range(outcome.bitrate, 0.3 * MBIT, 0.5 * MBIT);
}

TEST(the_first_frames_suit_a_link_of_any_speed)
{
    for (int speed = MBIT / 4; speed <= 256 * MBIT; speed *= 2) {
        struct world *world = create_world(speed, 40);
        assert_in_range(run(world, 2).worst_delay, 0, SECOND);
        double usable = fmin(speed, CEILING);
        assert_in_range(run(world, 2).bitrate, 0.6 * usable, usable);
    }
}

TEST(a_viewer_that_was_busy_at_first_soon_has_the_whole_bitrate)
{
    struct world *world = create_world(0, 10);
    run(world, 1);
    world->speed = 100 * MBIT;
    run(world, 0.5);
    assert_in_range(world->link.bitrate, CEILING, BITRATE_MAX);
}

TEST(beside_a_faster_consumer_a_slow_link_skips_and_a_hiccup_does_not)
{
    struct world *world = create_world(100 * MBIT, 10);
    world->is_shared = true;
    run(world, 3);
    world->speed = 0;
    int skipped = run(world, 0.15).skipped;
    world->speed = 100 * MBIT;
    assert_int_equal(skipped + run(world, 3).skipped, 0);

    world->speed = 3 * MBIT;
    run(world, 3);
    struct outcome slow = run(world, 10);
    assert_in_range(slow.skipped, 10 * FPS / 2, 10 * FPS);
    assert_in_range(slow.worst_delay, 0, 700 * MILLISECOND);

    world->speed = 100 * MBIT;
    run(world, 3);
    assert_int_equal(run(world, 3).skipped, 0);
}

TEST(the_estimate_stays_within_a_quarter_whether_or_not_the_stream_fills_the_link)
{
    const int speeds[] = {MBIT, 3 * MBIT, 8 * MBIT};
    for (size_t i = 0; i < ARRAY_SIZE(speeds); i++) {
        struct world *world = create_world(speeds[i], 20);
        run(world, 3);
        for (int second = 0; second < 60; second += 10) {
            world->appetite = second % 20 ? 5000 : CEILING;
            struct outcome outcome = run(world, 10);
            assert_in_range(outcome.lowest_estimate, 0.75 * speeds[i], 1.25 * speeds[i]);
            assert_in_range(outcome.highest_estimate, 0.75 * speeds[i], 1.25 * speeds[i]);
        }
    }
}

// A faster client has the stream too, so nothing is held for this one.
TEST(a_large_keyframe_trips_no_skip_on_a_link_that_carries_the_stream)
{
    struct world *world = create_world(8 * MBIT, 10);
    world->is_shared = true;
    world->ceiling = 5 * MBIT;
    world->keyframe = 2.5 * MBIT;
    pacer_set_bitrate(&world->pacer, world->ceiling);
    run(world, 3);
    for (int i = 0; i < 10; i++) {
        while (world->encoded_size)
            run(world, 0.001);
        world->needs_keyframe = true;
        assert_int_equal(run(world, 3).skipped, 0);
    }
}

TEST(only_frames_in_flight_can_be_acknowledged_also_when_the_numbers_wrap)
{
    struct link *link = &create_world(0, 0)->link;
    link->sent = link->acknowledged = UINT32_MAX - 1;
    while (!link_must_skip(link, SECOND))
        link_send(link, 1, false, SECOND);
    assert_int_equal(link->sent, IN_FLIGHT_MAX - 2);
    assert_false(link_acknowledge(link, UINT32_MAX - 1, 0, CEILING, SECOND));
    assert_false(link_acknowledge(link, link->sent + 1, 0, CEILING, SECOND));
    assert_true(link_acknowledge(link, link->sent, 60 * SECOND, CEILING, 2 * SECOND));
    assert_false(link_is_behind(link, 3 * SECOND));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(from_20_to_3_to_20_the_delay_is_back_in_2_seconds_and_the_bitrate_in_10),
        cmocka_unit_test(a_stream_with_bits_to_spare_does_not_spend_them_after_a_hold),
        cmocka_unit_test(a_long_way_is_not_taken_for_a_slow_link),
        cmocka_unit_test(random_loss_is_not_taken_for_a_full_link),
        cmocka_unit_test(a_way_that_grows_longer_is_learnt),
        cmocka_unit_test(a_slow_decoder_gets_fewer_frames_and_not_worse_ones),
        cmocka_unit_test(a_stall_under_small_frames_does_not_cost_the_bitrate),
        cmocka_unit_test(a_viewer_that_is_short_of_cpu_under_small_frames_keeps_the_bitrate),
        cmocka_unit_test(a_very_slow_link_settles_too),
        cmocka_unit_test(the_first_frames_suit_a_link_of_any_speed),
        cmocka_unit_test(a_viewer_that_was_busy_at_first_soon_has_the_whole_bitrate),
        cmocka_unit_test(beside_a_faster_consumer_a_slow_link_skips_and_a_hiccup_does_not),
        cmocka_unit_test(
            the_estimate_stays_within_a_quarter_whether_or_not_the_stream_fills_the_link),
        cmocka_unit_test(a_large_keyframe_trips_no_skip_on_a_link_that_carries_the_stream),
        cmocka_unit_test(only_frames_in_flight_can_be_acknowledged_also_when_the_numbers_wrap),
    };
    return RUN_TESTS(tests, argc, argv);
}
