// The rate cap, the bit budget and sharpening, on a simulated clock.
#include <math.h>

#include "encode/encoder.h"
#include "engine/pacer.h"
#include "unit.h"

enum {
    SECONDS = 20,
    BITRATE = 20000000
};

struct source {
    double fps;
    int64_t jitter;
    double least_bits; // that a frame takes, however small its budget
};

struct outcome {
    int sent, encoded;
    double bits, fps;
    // Once the first two seconds are over: from one frame's arrival to the next's, and to its turn.
    int64_t shortest_gap, longest_gap, longest_wait;
};

// Each frame spends all of its budget. One that has to wait is replaced by the next.
static struct outcome simulate(double ceiling, struct source source)
{
    struct pacer pacer;
    pacer_init(&pacer, ceiling, BITRATE);
    struct outcome outcome = {.sent = (int)(SECONDS * source.fps), .shortest_gap = NEVER};
    uint64_t seed = 1;
    int64_t arrival = SECOND, shown = 0;
    for (int i = 1; i <= outcome.sent; i++) {
        int64_t next = SECOND + (int64_t)(i / source.fps * SECOND) +
                       random_int(&seed, -100, 100) * source.jitter / 100;
        pacer_note_arrival(&pacer, arrival);
        int64_t due = later(pacer_next_frame(&pacer), arrival);
        if (due < next) {
            double bits = fmax((double)pacer_take(&pacer, due, FRAME_NEW), source.least_bits);
            pacer_spend(&pacer, (size_t)bits / 8, false);
            outcome.bits += bits;
            outcome.encoded++;
            if (arrival > 3 * SECOND) {
                outcome.shortest_gap = earlier(outcome.shortest_gap, arrival - shown);
                outcome.longest_gap = later(outcome.longest_gap, arrival - shown);
                outcome.longest_wait = later(outcome.longest_wait, due - arrival);
            }
            shown = arrival;
        }
        arrival = next;
    }
    outcome.fps = pacer.steady_fps;
    return outcome;
}

TEST(a_source_at_or_below_the_ceiling_loses_no_frame)
{
    const struct source sources[] = {
        {60}, {59.94}, {60, 8 * MILLISECOND}, {59.94, 8 * MILLISECOND}, {24}};
    for (size_t i = 0; i < ARRAY_SIZE(sources); i++) {
        struct outcome outcome = simulate(60, sources[i]);
        assert_int_equal(outcome.encoded, outcome.sent);
    }
}

TEST(a_faster_source_comes_out_at_the_ceiling)
{
    const double rates[] = {61, 75, 144, 1000};
    for (size_t i = 0; i < ARRAY_SIZE(rates); i++) {
        assert_in_range(simulate(60, (struct source){rates[i]}).encoded, 59 * SECONDS,
                        61 * SECONDS);
        assert_in_range(simulate(1, (struct source){rates[i]}).encoded, SECONDS, SECONDS + 1);
    }
}

TEST(of_a_multiple_of_the_ceiling_every_nth_frame_is_taken_at_once)
{
    const struct {
        double ceiling, source;
    } cases[] = {{60, 60.2}, {60, 120},   {60, 119.88}, {60, 120.3},
                 {60, 240},  {30, 59.94}, {30, 60}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct outcome outcome =
            simulate(cases[i].ceiling, (struct source){cases[i].source, MILLISECOND / 2});
        int64_t period = (int64_t)(SECOND / cases[i].ceiling);
        assert_in_range(outcome.shortest_gap, period - 2 * MILLISECOND, period);
        assert_in_range(outcome.longest_gap, period, period + 2 * MILLISECOND);
        assert_int_equal(outcome.longest_wait, 0);
    }
}

TEST(of_any_faster_source_the_nearest_frames_are_taken_at_once)
{
    const double rates[] = {75, 90, 100, 144, 165};
    for (size_t i = 0; i < ARRAY_SIZE(rates); i++) {
        struct outcome outcome = simulate(60, (struct source){rates[i]});
        assert_in_range(outcome.longest_gap - outcome.shortest_gap, 0, SECOND / rates[i] + 10);
        assert_int_equal(outcome.longest_wait, 0);
    }
}

TEST(the_budget_follows_the_measured_rate)
{
    struct outcome outcome = simulate(240, (struct source){60, 2 * MILLISECOND});
    assert_in_range(outcome.bits / SECONDS, 0.85 * BITRATE, BITRATE);
    assert_in_range(outcome.fps, 60, 90);
}

TEST(an_encoder_with_a_constant_rate_at_the_aim_loses_no_frame)
{
    struct source source = {60, 2 * MILLISECOND, .least_bits = BITRATE_AIM * BITRATE / 60};
    assert_int_equal(simulate(60, source).encoded, 60 * SECONDS);
}

TEST(frames_wait_when_even_the_smallest_break_the_ceiling)
{
    struct outcome outcome = simulate(60, (struct source){60, .least_bits = BITRATE / 10.0});
    assert_in_range(outcome.bits / SECONDS, 0.85 * BITRATE, BITRATE);
}

TEST(stillness_brings_three_frames_and_then_none)
{
    struct pacer pacer;
    pacer_init(&pacer, 60, BITRATE);
    pacer_take(&pacer, SECOND, FRAME_NEW);
    assert_int_equal(pacer_next_sharpening(&pacer), SECOND + 250 * MILLISECOND);
    int frames = 0;
    for (; frames < 1000 && pacer_next_sharpening(&pacer) != NEVER; frames++)
        pacer_take(&pacer, pacer_next_sharpening(&pacer), FRAME_SHARPENING);
    assert_int_equal(frames, 120);

    pacer_take(&pacer, 9 * SECOND, FRAME_NEW);
    pacer_spend(&pacer, 100, true);
    assert_int_equal(pacer_next_sharpening(&pacer), NEVER);
}

TEST(sharpening_ends_where_it_would_hold_up_a_change)
{
    struct pacer pacer;
    pacer_init(&pacer, 60, BITRATE);
    pacer_take(&pacer, SECOND, FRAME_NEW);
    int frames = 0;
    for (; pacer_next_sharpening(&pacer) != NEVER; frames++) {
        pacer_take(&pacer, pacer_next_sharpening(&pacer), FRAME_SHARPENING);
        pacer_spend(&pacer, BITRATE / 8, false);
    }
    assert_int_equal(frames, 3);
}

TEST(sharpening_waits_until_it_has_bits_to_spend)
{
    struct pacer pacer;
    pacer_init(&pacer, 60, BITRATE);
    pacer_take(&pacer, SECOND, FRAME_NEW);
    pacer_spend(&pacer, BITRATE / 8 / 2, false);
    int64_t budget = pacer_take(&pacer, pacer_next_sharpening(&pacer), FRAME_SHARPENING);
    assert_true(budget > BITRATE / 10);
}

TEST(a_steady_rate_fills_the_ceiling_and_delays_no_frame)
{
    const double rates[] = {0.5, 24, 30, 59.94, 60};
    for (size_t i = 0; i < ARRAY_SIZE(rates); i++) {
        struct pacer pacer;
        pacer_init(&pacer, 60, BITRATE);
        pacer.steady = true;
        int taken = 0;
        for (int frame = 0; frame <= SECONDS * rates[i]; frame++, taken++) {
            int64_t arrival = SECOND + (int64_t)(frame / rates[i] * SECOND);
            for (; frame && pacer_next_repeat(&pacer) < arrival; taken++)
                pacer_take(&pacer, pacer_next_repeat(&pacer), FRAME_REPEAT);
            pacer_note_arrival(&pacer, arrival);
            assert_true(pacer_next_frame(&pacer) <= arrival);
            pacer_place(&pacer, arrival);
            pacer_take(&pacer, arrival, FRAME_NEW);
        }
        assert_in_range(taken, SECONDS * 60 - 5, SECONDS * 60 + 5);
    }
}

TEST(a_steady_rate_makes_up_for_the_turns_that_a_stall_took)
{
    struct pacer pacer;
    pacer_init(&pacer, 60, BITRATE);
    pacer.steady = true;
    pacer_place(&pacer, SECOND);
    pacer_take(&pacer, SECOND, FRAME_NEW);
    int64_t now = SECOND;
    for (int frame = 1; frame < SECONDS * 60; frame++) {
        now = later(now, pacer_next_repeat(&pacer)) + (frame % 100 ? 2 : 700) * MILLISECOND;
        int64_t missed = pacer_missed_turn(&pacer, now), turn = SECOND + frame * SECOND / 60;
        pacer_place(&pacer, missed ? missed : now);
        pacer_take(&pacer, now, FRAME_REPEAT);
        assert_in_range(pacer.shown, turn - 30 * MILLISECOND, turn + 30 * MILLISECOND);
    }
}

TEST(a_higher_bitrate_sharpens_again)
{
    struct pacer pacer;
    pacer_init(&pacer, 60, BITRATE / 10);
    pacer_take(&pacer, SECOND, FRAME_NEW);
    while (pacer_next_sharpening(&pacer) != NEVER)
        pacer_take(&pacer, pacer_next_sharpening(&pacer), FRAME_SHARPENING);
    pacer_set_bitrate(&pacer, BITRATE);
    assert_true(pacer_next_sharpening(&pacer) != NEVER);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_source_at_or_below_the_ceiling_loses_no_frame),
        cmocka_unit_test(a_faster_source_comes_out_at_the_ceiling),
        cmocka_unit_test(of_a_multiple_of_the_ceiling_every_nth_frame_is_taken_at_once),
        cmocka_unit_test(of_any_faster_source_the_nearest_frames_are_taken_at_once),
        cmocka_unit_test(the_budget_follows_the_measured_rate),
        cmocka_unit_test(an_encoder_with_a_constant_rate_at_the_aim_loses_no_frame),
        cmocka_unit_test(frames_wait_when_even_the_smallest_break_the_ceiling),
        cmocka_unit_test(sharpening_ends_where_it_would_hold_up_a_change),
        cmocka_unit_test(sharpening_waits_until_it_has_bits_to_spend),
        cmocka_unit_test(stillness_brings_three_frames_and_then_none),
        cmocka_unit_test(a_steady_rate_fills_the_ceiling_and_delays_no_frame),
        cmocka_unit_test(a_steady_rate_makes_up_for_the_turns_that_a_stall_took),
        cmocka_unit_test(a_higher_bitrate_sharpens_again),
    };
    return RUN_TESTS(tests, argc, argv);
}
