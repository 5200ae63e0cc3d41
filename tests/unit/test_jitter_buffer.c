// A microphone's packets on a simulated link, read by a graph with its own clock.
#include "daemon/audio/jitter_buffer.h"
#include "unit.h"

enum {
    PER_MS = SOUND_RATE / 1000,
    PACKET_MS = 20,
    PACKET = PACKET_MS * PER_MS,
    CYCLE_MAX = 8192
};

struct scenario {
    int seconds, cycle;
    double speed; // of the graph's clock
    int jitter_ms;
    int stall_from_ms, stall_ms;   // of the link
    int absent_from_ms, absent_ms; // of the reader
};

struct outcome {
    int gaps;
    double oldest_ms, last_ms; // the age of what was played
};

static int64_t arrival_ms(const struct scenario *scenario, int packet, uint64_t *seed)
{
    int64_t time = (int64_t)(packet + 1) * PACKET_MS + random_int(seed, 0, scenario->jitter_ms);
    return time < scenario->stall_from_ms
               ? time
               : later(time, scenario->stall_from_ms + scenario->stall_ms);
}

// Each sample holds the millisecond in which it was spoken, from 1.
static void write_packet(struct jitter_buffer *buffer, int packet)
{
    float samples[PACKET];
    for (int i = 0; i < PACKET; i++) {
        int millisecond = packet * PACKET_MS + i / PER_MS + 1;
        samples[i] = (float)millisecond;
    }
    jitter_buffer_write(buffer, samples, PACKET);
}

static struct outcome run(struct scenario scenario)
{
    struct jitter_buffer *buffer = NEW(struct jitter_buffer);
    struct outcome outcome = {0};
    uint64_t seed = 1;
    int packet = 0;
    int64_t due = arrival_ms(&scenario, 0, &seed);
    float samples[CYCLE_MAX], newest = 0;
    bool was_playing = false;
    double cycle_ms = scenario.cycle / scenario.speed / PER_MS;
    for (int cycle = 0; cycle * cycle_ms < scenario.seconds * 1000; cycle++) {
        double now = cycle * cycle_ms;
        for (; (double)due <= now; due = arrival_ms(&scenario, ++packet, &seed))
            write_packet(buffer, packet);
        if (now >= scenario.absent_from_ms && now < scenario.absent_from_ms + scenario.absent_ms)
            continue;
        jitter_buffer_read(buffer, samples, scenario.cycle, SECOND + (int64_t)(now * MILLISECOND));
        outcome.gaps += was_playing && samples[0] == 0;
        was_playing = samples[0] != 0;
        if (!was_playing)
            continue;
        assert_true(samples[0] >= newest);
        newest = samples[scenario.cycle - 1];
        outcome.last_ms = now - newest;
        outcome.oldest_ms =
            outcome.last_ms > outcome.oldest_ms ? outcome.last_ms : outcome.oldest_ms;
    }
    free(buffer);
    assert_true(was_playing);
    return outcome;
}

TEST(a_steady_link_plays_without_a_gap_at_any_cycle)
{
    for (int cycle = 128; cycle <= CYCLE_MAX; cycle *= 4) {
        struct outcome outcome = run((struct scenario){10, cycle, 1, .jitter_ms = 5});
        assert_int_equal(outcome.gaps, 0);
        assert_in_range(outcome.last_ms, 0, 80);
    }
}

TEST(an_uneven_link_breaks_up_only_a_few_times)
{
    struct outcome outcome = run((struct scenario){30, 1024, 1, .jitter_ms = 90});
    assert_in_range(outcome.gaps, 0, 5);
    assert_in_range(outcome.oldest_ms, 0, 200);
}

TEST(a_slow_clock_piles_up_no_delay)
{
    struct outcome outcome = run((struct scenario){120, 1024, 0.998});
    assert_int_equal(outcome.gaps, 0);
    assert_in_range(outcome.oldest_ms, 0, 80);
}

TEST(what_a_stall_has_held_up_is_left_out)
{
    for (int stall = 150; stall < 3000; stall *= 2) {
        struct outcome outcome =
            run((struct scenario){8, 1024, 1, .stall_from_ms = 2000, .stall_ms = stall});
        assert_in_range(outcome.oldest_ms, 0, 200 + PACKET_MS);
        assert_in_range(outcome.last_ms, 0, 80);
    }
}

TEST(a_program_that_starts_recording_hears_nothing_from_before)
{
    for (int absence = 260; absence < 3000; absence *= 2) {
        struct outcome outcome =
            run((struct scenario){5, 1024, 1, .absent_from_ms = 1000, .absent_ms = absence});
        assert_in_range(outcome.oldest_ms, 0, 80);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_steady_link_plays_without_a_gap_at_any_cycle),
        cmocka_unit_test(an_uneven_link_breaks_up_only_a_few_times),
        cmocka_unit_test(a_slow_clock_piles_up_no_delay),
        cmocka_unit_test(what_a_stall_has_held_up_is_left_out),
        cmocka_unit_test(a_program_that_starts_recording_hears_nothing_from_before),
    };
    return RUN_TESTS(tests, argc, argv);
}
