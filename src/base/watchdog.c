#include "base/watchdog.h"

#include <pthread.h>

#include "base/threads.h"

#define TICK (20 * MILLISECOND)
// A longer gap between ticks shows that the process was stopped, or that the machine stalled.
#define LONGEST_TICK (100 * MILLISECOND)
#define LEAST_PATIENCE (100 * MILLISECOND)

enum {
    MARGIN = 3,              // how many times as long as the slowest step another may take
    MEMORY_IN_FRAMES = 2048, // after which `slowest` has faded to a third
    MOVERS_MAX = 64
};

struct watch {
    struct watch *next;
    pid_t thread;     // 0: it is not on the list
    const char *name; // of its step; NULL: it is in none
    bool is_frame, is_excused;
    bool has_done_frame; // until then it has no usual time
    int64_t began, limit;
    int64_t spent;        // the part of the step's time that counts
    int64_t moved;        // when the thread last told the watchdog anything
    int64_t asleep_since; // 0: it is not, or a thread that it may be waiting for is not
    int64_t slowest;      // of recent frames
    int64_t longest;      // of all steps
};

static _Thread_local struct watch own;

static struct {
    pthread_mutex_t lock; // for the next three, and all watches
    pthread_cond_t wake;
    struct watch *watches;
    bool has_news;

    // The rest is the watchdog thread's.
    const struct watchdog_events *events;
    struct threads threads;
    pid_t movers[MOVERS_MAX];
    int mover_count;
} dog = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

#define FOR_EACH(watch) for (struct watch * (watch) = dog.watches; watch; (watch) = (watch)->next)

static void note_move_and_unlock(void)
{
    own.moved = clock_now();
    own.asleep_since = 0;
    dog.has_news = true;
    pthread_mutex_unlock(&dog.lock);
    pthread_cond_signal(&dog.wake);
}

static void begin(const char *name, bool is_frame, int64_t limit)
{
    pthread_mutex_lock(&dog.lock);
    if (!own.thread) {
        own = (struct watch){dog.watches, gettid()};
        dog.watches = &own;
    }
    if (own.is_frame)
        own.slowest = later(own.slowest - own.slowest / MEMORY_IN_FRAMES, own.spent);
    own.has_done_frame |= own.is_frame;
    own.longest = later(own.longest, own.spent);
    own.name = name;
    own.is_frame = is_frame;
    own.began = clock_now();
    own.limit = later(limit, MARGIN * own.longest);
    own.spent = 0;
    note_move_and_unlock();
}

void watchdog_begin_frame(const char *name, int64_t limit)
{
    begin(name, true, limit);
}

void watchdog_begin_setup(const char *name, int64_t limit)
{
    begin(name, false, limit);
}

void watchdog_end(void)
{
    begin(NULL, false, NEVER);
}

void watchdog_excuse(bool is_waiting)
{
    pthread_mutex_lock(&dog.lock);
    own.is_excused = is_waiting;
    note_move_and_unlock();
}

void watchdog_leave(void)
{
    pthread_mutex_lock(&dog.lock);
    struct watch **link = &dog.watches;
    while (*link != &own)
        link = &(*link)->next;
    *link = own.next;
    pthread_mutex_unlock(&dog.lock);
}

// Threads that get on with steps of their own are not what another one waits for.
static bool is_mover(pid_t thread)
{
    for (int i = 0; i < dog.mover_count; i++) {
        if (dog.movers[i] == thread)
            return true;
    }
    return thread == gettid();
}

// These, down to `tick`, are called with the lock held. `last` is the time of the last tick.
// A step is looked at in the second half of its patience.
static int64_t half_patience(const struct watch *watch)
{
    return later(LEAST_PATIENCE, MARGIN * watch->slowest) / 2;
}

// Lets go of the lock meanwhile. Observes nothing while all steps are short.
static struct threads observe(int64_t last)
{
    bool is_needed = false;
    dog.mover_count = 0;
    FOR_EACH (watch) {
        is_needed |= watch->name && clock_now() - watch->began >= half_patience(watch);
        if (watch->moved > last && dog.mover_count < MOVERS_MAX)
            dog.movers[dog.mover_count++] = watch->thread;
    }
    if (!is_needed)
        return (struct threads){0};
    pthread_mutex_unlock(&dog.lock);
    struct threads threads = threads_observe(getpid(), is_mover);
    pthread_mutex_lock(&dog.lock);
    return threads;
}

static bool has_excuse(int64_t last)
{
    FOR_EACH (watch) {
        bool is_usual = watch->is_frame && watch->has_done_frame && !watch->is_excused;
        if (watch->name && watch->moved <= last && !is_usual)
            return true;
    }
    return false;
}

static void check_limit(const struct watch *watch)
{
    if (watch->spent < watch->limit)
        return;
    struct error error;
    error_set(&error, "hung: %s within %d s",
              watch->is_frame ? "a frame was not encoded" : "it did not start or stop",
              (int)(watch->limit / SECOND));
    dog.events->hung(watch->name, &error);
}

// Returns its own time.
static int64_t tick(int64_t last)
{
    struct threads threads = observe(last);
    int64_t now = clock_now();
    int64_t time = threads_own_time(&dog.threads, &threads, earlier(now - last, LONGEST_TICK));
    bool all_sleep = threads.count && threads.asleep == threads.count &&
                     now - last < LONGEST_TICK && !has_excuse(last);
    dog.threads = threads;

    const struct watch *oldest = NULL; // the others may only be waiting for it
    FOR_EACH (watch) {
        if (!watch->name)
            continue;
        dog.has_news = true;
        watch->spent += earlier(time, now - watch->began);
        check_limit(watch);
        if (!all_sleep || watch->moved > last)
            watch->asleep_since = 0;
        else if (!watch->asleep_since)
            watch->asleep_since = now;
        if (watch->asleep_since && (!oldest || watch->began < oldest->began))
            oldest = watch;
    }
    if (oldest && now - oldest->asleep_since >= half_patience(oldest))
        dog.events->overdue(oldest->name, oldest->asleep_since, now);
    return now;
}

static void *run(UNUSED void *data)
{
    pthread_setname_np(pthread_self(), "watchdog");
    pthread_mutex_lock(&dog.lock);
    for (int64_t last = clock_now();; last = tick(last)) {
        for (; !dog.has_news; last = clock_now()) // a still screen costs nothing
            pthread_cond_wait(&dog.wake, &dog.lock);
        dog.has_news = false;
        pthread_mutex_unlock(&dog.lock);
        usleep(TICK / MICROSECOND);
        pthread_mutex_lock(&dog.lock);
    }
    return NULL;
}

bool watchdog_start(const struct watchdog_events *events)
{
    dog.events = events;
    pthread_t thread;
    return pthread_create(&thread, NULL, run, NULL) == 0 && pthread_detach(thread) == 0;
}
