// The rate controller in a closed loop with the engine's pacer, over a simulated link.
#include <math.h>

#include "base/limits.h"
#include "engine/pacer.h"
#include "unit.h"
#include "web/rate.h"

enum {
    MBIT = 1000000,
    CEILING = 20 * MBIT,
    FPS = 60,
    QUEUE = 1024,
    // From taking a frame to sending it, in ticks of 1 ms. A hold comes too late for that frame.
    ENCODE_TICKS = 8
};

struct world {
    struct rate rate;
    struct pacer pacer;
    int64_t now;
    uint64_t seed;

    double speed;       // of the link, in bits a second
    int64_t round_trip; // of an empty one
    int64_t decoding;   // how long the viewer takes for a frame
    int64_t dozing;     // it looks at its socket only this often, and cannot tell what it held
    double appetite;    // the most bits that a frame of the scene can use
    bool is_shared;     // another consumer keeps the bitrate up, and nothing is held

    int64_t probe_returns; // 0: none is on its way
    int64_t next_picture, encoded_at, decoder_free;
    size_t encoded_size;
    bool has_picture, needs_keyframe;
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
    int frames, skipped, lowest_estimate;
};

static struct world *create_world(double speed, int round_trip_ms)
{
    static struct world world;
    world = (struct world){.now = 100 * SECOND, .seed = 1, .speed = speed, .appetite = CEILING};
    world.round_trip = round_trip_ms * MILLISECOND;
    rate_init(&world.rate);
    pacer_init(&world.pacer, FPS, CEILING);
    return &world;
}

static void encode(struct world *world)
{
    if (world->now >= world->next_picture) {
        world->next_picture = world->now - world->now % (SECOND / FPS) + SECOND / FPS;
        world->has_picture = true;
    }
    bool is_held = !world->is_shared && rate_is_behind(&world->rate, world->now);
    pacer_set_hold(&world->pacer, is_held, world->now);
    world->pacer.thrifty = !world->is_shared && rate_is_untried(&world->rate);
    bool has_had_keyframe = world->pacer.thrifty && world->pacer.last;
    if (!world->has_picture || has_had_keyframe || world->encoded_size || is_held ||
        world->now < pacer_next_frame(&world->pacer))
        return;
    if (!world->is_shared)
        pacer_set_bitrate(&world->pacer, min_int(world->rate.estimate, CEILING));
    double bits = fmin((double)pacer_take(&world->pacer, world->now, FRAME_NEW), world->appetite);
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
    world->needs_keyframe = world->needs_keyframe ? rate_is_behind(&world->rate, world->now)
                                                  : rate_must_skip(&world->rate, world->now);
    outcome->skipped += world->needs_keyframe;
    if (!world->needs_keyframe) {
        uint32_t sequence = rate_send(&world->rate, world->encoded_size, world->now);
        world->frames[sequence % QUEUE].sent = world->now;
        world->frames[sequence % QUEUE].bits_left = 8 * (double)world->encoded_size;
    }
    world->encoded_size = 0;
}

static void carry(struct world *world, struct outcome *outcome)
{
    for (double room = world->speed / 1000; room > 0 && world->carried != world->rate.sent;) {
        __auto_type frame = &world->frames[(world->carried + 1) % QUEUE];
        double bits = fmin(room, frame->bits_left);
        room -= bits;
        outcome->bitrate += bits;
        frame->bits_left -= bits;
        if (frame->bits_left > 0)
            return;
        world->carried++;
        frame->arrives = world->now + world->round_trip / 2;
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
    while (world->rate.acknowledged != world->carried) {
        uint32_t sequence = world->rate.acknowledged + 1;
        __auto_type frame = &world->frames[sequence % QUEUE];
        if (world->now < frame->acknowledged + world->round_trip / 2)
            return;
        assert_true(rate_acknowledge(&world->rate, sequence, frame->acknowledged - frame->arrives,
                                     CEILING, world->now));
    }
}

static void probe(struct world *world)
{
    if (rate_start_probe(&world->rate, world->now))
        world->probe_returns = world->now + world->round_trip;
    if (world->probe_returns && world->now >= world->probe_returns) {
        rate_finish_probe(&world->rate, world->now);
        world->probe_returns = 0;
    }
}

static struct outcome run(struct world *world, double seconds)
{
    struct outcome outcome = {.lowest_estimate = BITRATE_MAX};
    for (int tick = 0; tick < seconds * 1000; tick++, world->now += MILLISECOND) {
        probe(world);
        encode(world);
        send_encoded(world, &outcome);
        carry(world, &outcome);
        acknowledge(world);
        outcome.lowest_estimate = min_int(outcome.lowest_estimate, world->rate.estimate);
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
    assert_in_range(outcome.lowest_estimate, CEILING, BITRATE_MAX);
    assert_in_range(outcome.frames, 20 * FPS - 10, 20 * FPS + 10);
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
    assert_in_range(outcome.lowest_estimate, CEILING, BITRATE_MAX);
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
    assert_in_range(run(world, 3).lowest_estimate, CEILING, BITRATE_MAX);
}

TEST(a_viewer_that_is_short_of_cpu_under_small_frames_keeps_the_bitrate)
{
    struct world *world = create_world(100 * MBIT, 0);
    world->appetite = 4000;
    world->dozing = 200 * MILLISECOND;
    assert_in_range(run(world, 30).lowest_estimate, CEILING, BITRATE_MAX);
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
    assert_in_range(world->rate.estimate, CEILING, BITRATE_MAX);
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

TEST(only_frames_in_flight_can_be_acknowledged_also_when_the_numbers_wrap)
{
    struct rate *rate = &create_world(0, 0)->rate;
    rate->sent = rate->acknowledged = UINT32_MAX - 1;
    while (!rate_must_skip(rate, SECOND))
        rate_send(rate, 1, SECOND);
    assert_int_equal(rate->sent, IN_FLIGHT_MAX - 2);
    assert_false(rate_acknowledge(rate, UINT32_MAX - 1, 0, CEILING, SECOND));
    assert_false(rate_acknowledge(rate, rate->sent + 1, 0, CEILING, SECOND));
    assert_true(rate_acknowledge(rate, rate->sent, 60 * SECOND, CEILING, 2 * SECOND));
    assert_false(rate_is_behind(rate, 3 * SECOND));
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(from_20_to_3_to_20_the_delay_is_back_in_2_seconds_and_the_bitrate_in_10),
        cmocka_unit_test(a_stream_with_bits_to_spare_does_not_spend_them_after_a_hold),
        cmocka_unit_test(a_long_way_is_not_taken_for_a_slow_link),
        cmocka_unit_test(a_way_that_grows_longer_is_learnt),
        cmocka_unit_test(a_slow_decoder_gets_fewer_frames_and_not_worse_ones),
        cmocka_unit_test(a_stall_under_small_frames_does_not_cost_the_bitrate),
        cmocka_unit_test(a_viewer_that_is_short_of_cpu_under_small_frames_keeps_the_bitrate),
        cmocka_unit_test(a_very_slow_link_settles_too),
        cmocka_unit_test(the_first_frames_suit_a_link_of_any_speed),
        cmocka_unit_test(a_viewer_that_was_busy_at_first_soon_has_the_whole_bitrate),
        cmocka_unit_test(beside_a_faster_consumer_a_slow_link_skips_and_a_hiccup_does_not),
        cmocka_unit_test(only_frames_in_flight_can_be_acknowledged_also_when_the_numbers_wrap),
    };
    return RUN_TESTS(tests, argc, argv);
}
