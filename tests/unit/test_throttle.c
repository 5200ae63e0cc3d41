// A file on a simulated link, whose router queues whatever is too much.
#include <math.h>

#include "daemon/web/files/throttle.h"
#include "unit.h"

struct path {
    double speed;               // in bytes a second
    int64_t round_trip, jitter; // the second is a mean
    unsigned short seed[3];

    struct throttle throttle;
    int64_t now, echo_due;
    double queued; // bytes
};

struct outcome {
    double share;             // of the link, that the file has got
    double mean_ms, worst_ms; // that a frame would have waited behind it
};

static struct outcome run(struct path *path, int seconds)
{
    struct outcome outcome = {0};
    for (int step = 0; step < seconds * 1000; step++, path->now += MILLISECOND) {
        double wait = path->queued / path->speed;
        if (path->throttle.probed && path->now >= path->echo_due)
            throttle_finish_probe(&path->throttle, path->now);
        if (step % 10 == 0) {
            if (throttle_start_probe(&path->throttle, path->now))
                path->echo_due =
                    path->now + path->round_trip +
                    (int64_t)(wait * SECOND - log(1 - erand48(path->seed)) * (double)path->jitter);
            int64_t budget = throttle_budget(&path->throttle, path->now);
            path->throttle.was_used_up |= budget > 0;
            path->queued += (double)budget;
        }
        double carried = fmin(path->queued, path->speed / 1000);
        path->queued -= carried;
        outcome.share += carried / path->speed / seconds;
        outcome.mean_ms += wait / seconds;
        outcome.worst_ms = fmax(outcome.worst_ms, wait * 1000);
    }
    return outcome;
}

static void start(struct path *path, double mbit, int ms)
{
    *path = (struct path){mbit * 1e6 / 8, ms * MILLISECOND, .now = SECOND};
    throttle_restart(&path->throttle);
}

static void a_file_fills_any_link_and_keeps_its_queue_short(UNUSED void **state)
{
    const int links[][2] = {{1, 40}, {5, 100}, {20, 20}, {100, 5}, {1000, 1}}; // Mbit/s, ms
    for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
        struct path path;
        start(&path, links[i][0], links[i][1]);
        struct outcome first = run(&path, 5), steady = run(&path, 30);
        print_message("%d Mbit/s, %d ms: %.0f ms at first; then %.2f, %.0f ms, at worst %.0f\n",
                      links[i][0], links[i][1], first.worst_ms, steady.share, steady.mean_ms,
                      steady.worst_ms);
        assert_true(steady.share > 0.8 && steady.mean_ms < 15 && steady.worst_ms < 50);
        assert_true(first.worst_ms < 150);
    }
}

static void it_follows_a_link_that_changes(UNUSED void **state)
{
    struct path path;
    start(&path, 50, 20);
    run(&path, 5);
    path.speed /= 10;
    run(&path, 5);
    assert_true(run(&path, 10).mean_ms < 15);
    path.round_trip += 100 * MILLISECOND;
    run(&path, 15);
    assert_true(run(&path, 10).share > 0.8);
}

static void jitter_is_not_taken_for_a_queue(UNUSED void **state)
{
    for (int ms = 3; ms < 100; ms *= 3) {
        struct path path;
        start(&path, 50, 5);
        path.jitter = ms * MILLISECOND;
        run(&path, 15);
        struct outcome outcome = run(&path, 30);
        print_message("jitter of %d ms: %.2f, %.0f ms\n", ms, outcome.share, outcome.mean_ms);
        assert_true(outcome.share > 0.5 && outcome.mean_ms < 15 + 2 * ms);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_file_fills_any_link_and_keeps_its_queue_short),
        cmocka_unit_test(jitter_is_not_taken_for_a_queue),
        cmocka_unit_test(it_follows_a_link_that_changes),
    };
    return RUN_TESTS(tests, argc, argv);
}
