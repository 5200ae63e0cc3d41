// Preloaded, it puts the clock of tests/harness/clock.py in the place of CLOCK_MONOTONIC. That
// clock is never faster than the real one, so a real wait for the time that is left ends early at
// worst, and is then repeated. Timeouts that name no deadline, such as poll's, stay real.
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/util.h"

#define FAR_OFF (INT64_MAX / 2) // unlike NEVER, it can be added to

// The function that this file hides. It is looked up once, as some are called very often.
#define REAL(name)                                              \
    __extension__({                                             \
        static __typeof__(name) *_Atomic real;                  \
        if (!real)                                              \
            real = (__typeof__(name) *)dlsym(RTLD_NEXT, #name); \
        atomic_load(&real);                                     \
    })

// The file STANDIN_CLOCK. The clock is `lost` behind the real one, and stands still at `limit`.
static const struct {
    _Atomic int64_t lost, limit;
} * shared;

static void must(bool succeeded, const char *what)
{
    if (!succeeded) {
        fprintf(stderr, "the stand-in clock fails at %s\n", what);
        abort();
    }
}

static void map_clock(void)
{
    const char *path = getenv("STANDIN_CLOCK");
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    shared = mmap(NULL, sizeof *shared, PROT_READ, MAP_SHARED, file, 0);
    must(shared != MAP_FAILED, "STANDIN_CLOCK");
    close(file);
}

static int64_t nanoseconds(struct timespec time)
{
    return time.tv_sec < FAR_OFF / SECOND ? time.tv_sec * SECOND + time.tv_nsec : FAR_OFF;
}

static int64_t real_now(clockid_t clock)
{
    struct timespec time;
    REAL(clock_gettime)(clock, &time);
    return nanoseconds(time);
}

static int64_t now(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, map_clock);
    // The reverse of the order in which they are written, so that time never goes back.
    int64_t limit = shared->limit;
    int64_t lost = shared->lost;
    return earlier(real_now(CLOCK_MONOTONIC) - lost, limit);
}

// The real time at which the clock shows `deadline`, if it does not stand still before.
static struct timespec soonest(int64_t deadline)
{
    int64_t left = deadline - now();
    return clock_timespec(real_now(CLOCK_MONOTONIC) + left);
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
int clock_gettime(clockid_t clock, struct timespec *time)
{
    if (clock != CLOCK_MONOTONIC)
        return REAL(clock_gettime)(clock, time);
    *time = clock_timespec(now());
    return 0;
}

// Repeats a `wait` for the real time `until`, while it times out before the deadline.
#define WAIT(deadline, timed_out, wait)                                 \
    for (;;) {                                                          \
        struct timespec until = soonest(nanoseconds(*(deadline)));      \
        int result = (wait);                                            \
        if (result != (timed_out) || now() >= nanoseconds(*(deadline))) \
            return result;                                              \
    }

int clock_nanosleep(clockid_t clock, int flags, const struct timespec *time, struct timespec *left)
{
    if (clock != CLOCK_MONOTONIC || !(flags & TIMER_ABSTIME))
        return REAL(clock_nanosleep)(clock, flags, time, left);
    WAIT(time, 0, REAL(clock_nanosleep)(clock, flags, &until, NULL))
}

int pthread_clockjoin_np(pthread_t thread, void **value, clockid_t clock,
                         const struct timespec *deadline)
{
    if (clock != CLOCK_MONOTONIC)
        return REAL(pthread_clockjoin_np)(thread, value, clock, deadline);
    WAIT(deadline, ETIMEDOUT, REAL(pthread_clockjoin_np)(thread, value, clock, &until))
}

// A wait that ends early counts as a spurious wake-up: to repeat it could lose a signal.
int pthread_cond_clockwait(pthread_cond_t *condition, pthread_mutex_t *lock, clockid_t clock,
                           const struct timespec *deadline)
{
    if (clock != CLOCK_MONOTONIC)
        return REAL(pthread_cond_clockwait)(condition, lock, clock, deadline);
    struct timespec until = soonest(nanoseconds(*deadline));
    int result = REAL(pthread_cond_clockwait)(condition, lock, clock, &until);
    return result == ETIMEDOUT && now() < nanoseconds(*deadline) ? 0 : result;
}

// A condition does not tell its clock, but the two are decades apart.
int pthread_cond_timedwait(pthread_cond_t *condition, pthread_mutex_t *lock,
                           const struct timespec *deadline)
{
    bool is_date = nanoseconds(*deadline) > real_now(CLOCK_REALTIME) / 2;
    return pthread_cond_clockwait(condition, lock, is_date ? CLOCK_REALTIME : CLOCK_MONOTONIC,
                                  deadline);
}

// The kernel's timers stay disarmed until their time has come, when a thread sets them off.
static struct timer {
    bool is_monotonic;
    int64_t deadline; // 0: disarmed
    int64_t interval;
} timers[1024]; // by descriptor
static int timer_count;
static pthread_mutex_t timers_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t timers_changed = PTHREAD_COND_INITIALIZER;

static bool is_monotonic_timer(int fd)
{
    return fd >= 0 && fd < timer_count && timers[fd].is_monotonic;
}

// Returns the next deadline.
static int64_t fire_due_timers(void)
{
    int64_t time = now(), next = FAR_OFF;
    for (int fd = 0; fd < timer_count; fd++) {
        struct timer *timer = &timers[fd];
        if (timer->deadline && timer->deadline <= time) {
            struct itimerspec long_past = {.it_value.tv_nsec = 1};
            bool is_open = REAL(timerfd_settime)(fd, TFD_TIMER_ABSTIME, &long_past, NULL) == 0;
            timer->deadline = is_open && timer->interval ? timer->deadline + timer->interval : 0;
        }
        if (timer->deadline && timer->deadline < next)
            next = timer->deadline;
    }
    return next;
}

static void *run_timers(void *unused)
{
    pthread_mutex_lock(&timers_lock);
    for (;;) {
        struct timespec next = clock_timespec(fire_due_timers());
        pthread_cond_clockwait(&timers_changed, &timers_lock, CLOCK_MONOTONIC, &next);
    }
    return unused;
}

static void start_timers(void)
{
    sigset_t all, before;
    sigfillset(&all); // signals are for the program's own threads
    pthread_sigmask(SIG_SETMASK, &all, &before);
    must(pthread_create(&(pthread_t){0}, NULL, run_timers, NULL) == 0, "pthread_create");
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

int timerfd_create(int clock, int flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_timers);
    pthread_mutex_lock(&timers_lock);
    int fd = REAL(timerfd_create)(clock, flags);
    must(fd >= 0 && fd < (int)ARRAY_SIZE(timers), "timerfd_create");
    timers[fd] = (struct timer){.is_monotonic = clock == CLOCK_MONOTONIC};
    timer_count = fd < timer_count ? timer_count : fd + 1;
    pthread_mutex_unlock(&timers_lock);
    return fd;
}

int timerfd_gettime(int fd, struct itimerspec *setting)
{
    if (!is_monotonic_timer(fd))
        return REAL(timerfd_gettime)(fd, setting);
    pthread_mutex_lock(&timers_lock);
    int64_t left = timers[fd].deadline - now();
    *setting = (struct itimerspec){.it_interval = clock_timespec(timers[fd].interval)};
    if (timers[fd].deadline)
        setting->it_value = clock_timespec(later(left, 1));
    pthread_mutex_unlock(&timers_lock);
    return 0;
}

int timerfd_settime(int fd, int flags, const struct itimerspec *setting, struct itimerspec *old)
{
    if (!is_monotonic_timer(fd))
        return REAL(timerfd_settime)(fd, flags, setting, old);
    if (old)
        timerfd_gettime(fd, old);
    int64_t value = nanoseconds(setting->it_value);
    pthread_mutex_lock(&timers_lock);
    timers[fd].deadline = value && !(flags & TFD_TIMER_ABSTIME) ? now() + value : value;
    timers[fd].interval = nanoseconds(setting->it_interval);
    int result = REAL(timerfd_settime)(fd, 0, &(struct itimerspec){0}, NULL);
    pthread_cond_signal(&timers_changed);
    pthread_mutex_unlock(&timers_lock);
    return result;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
