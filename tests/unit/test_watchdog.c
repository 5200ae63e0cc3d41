// Each case holds a step until the watchdog's first verdict on it, and looks at which that is.
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/watchdog.h"
#include "unit.h"

#define LIMIT (400 * MILLISECOND)

static _Atomic enum {
    NONE,
    OVERDUE,
    HUNG
} verdict;
static const char *_Atomic culprit;
static sem_t judged;

static void judge(int first, const char *name)
{
    if (verdict != NONE)
        return;
    culprit = name;
    verdict = first;
    sem_post(&judged);
    sem_post(&judged); // a case has two threads at most
}

static void on_overdue(const char *name, UNUSED int64_t since, UNUSED int64_t now)
{
    judge(OVERDUE, name);
}

static void on_hung(const char *name, UNUSED const struct error *error)
{
    judge(HUNG, name);
}

static void *spin(UNUSED void *data)
{
    while (verdict == NONE)
        continue;
    return NULL;
}

static void begin_second_frame(const char *name, int64_t limit)
{
    watchdog_begin_frame(name, NEVER);
    watchdog_begin_frame(name, limit);
}

static void *encode_without_end(UNUSED void *data)
{
    begin_second_frame("encoder", LIMIT);
    sem_wait(&judged);
    watchdog_leave();
    return NULL;
}

static void *paint_frames(UNUSED void *data)
{
    while (verdict == NONE) {
        watchdog_begin_frame("route", NEVER);
        watchdog_end();
    }
    watchdog_leave();
    return NULL;
}

// Returns the verdict, once this thread has slept until then beside another one.
static int sleep_beside(void *(*work)(void *))
{
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, work, NULL), 0);
    sem_wait(&judged);
    pthread_join(thread, NULL);
    return verdict;
}

static int64_t cpu_time(void)
{
    return clock() * (SECOND / CLOCKS_PER_SEC);
}

TEST(a_frame_that_sleeps_is_overdue_though_other_frames_flow)
{
    begin_second_frame("encoder", 60 * SECOND);
    assert_int_equal(sleep_beside(paint_frames), OVERDUE);
    assert_string_equal(culprit, "encoder");
}

TEST(a_frame_whose_workers_compute_has_until_its_limit)
{
    begin_second_frame("encoder", LIMIT);
    assert_int_equal(sleep_beside(spin), HUNG);
}

TEST(no_frame_is_overdue_during_a_setup)
{
    watchdog_begin_setup("route", NEVER);
    assert_int_equal(sleep_beside(encode_without_end), HUNG);
}

TEST(no_frame_is_overdue_while_the_desktop_is_late)
{
    begin_second_frame("route", NEVER);
    watchdog_excuse(true);
    assert_int_equal(sleep_beside(encode_without_end), HUNG);
}

TEST(a_first_frame_is_never_overdue)
{
    watchdog_begin_frame("encoder", LIMIT);
    assert_int_equal(sleep_beside(paint_frames), HUNG);
}

TEST(time_without_a_processor_does_not_count)
{
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    for (int hogs = 0; hogs < 2; hogs++) {
        if (fork() == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0)
            spin(NULL);
    }
    int64_t before = cpu_time();
    watchdog_begin_frame("encoder", 600 * MILLISECOND);
    spin(NULL);
    // The first few ticks count whole.
    assert_true(verdict == HUNG && cpu_time() - before > 300 * MILLISECOND);
}

TEST(a_slow_first_frame_raises_the_limit_of_later_ones)
{
    watchdog_begin_setup("encoder", LIMIT / 2);
    sem_wait(&judged);
    watchdog_end();
    verdict = NONE;
    int64_t began = clock_now();
    watchdog_begin_frame("encoder", MILLISECOND);
    spin(NULL);
    assert_true(verdict == HUNG && clock_now() - began >= LIMIT);
}

// The watchdog lasts as long as its process, so each run takes one case.
int main(int argc, char **argv)
{
    static const struct watchdog_events events = {on_overdue, on_hung};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_frame_that_sleeps_is_overdue_though_other_frames_flow),
        cmocka_unit_test(a_frame_whose_workers_compute_has_until_its_limit),
        cmocka_unit_test(no_frame_is_overdue_during_a_setup),
        cmocka_unit_test(no_frame_is_overdue_while_the_desktop_is_late),
        cmocka_unit_test(a_first_frame_is_never_overdue),
        cmocka_unit_test(time_without_a_processor_does_not_count),
        cmocka_unit_test(a_slow_first_frame_raises_the_limit_of_later_ones),
    };
    if (argc != 2) {
        print_error("usage: %s CASE\n", argv[0]);
        return EXIT_FAILURE;
    }
    if (sem_init(&judged, 0, 0) < 0 || !watchdog_start(&events))
        return EXIT_FAILURE;
    return RUN_TESTS(tests, argc, argv);
}
