// ThreadSanitizer does not know that pthread_clockjoin_np joins, and would take all that follows it
// for a race. It does know pthread_timedjoin_np, so its build is linked with this in between.
#include <pthread.h>
#include <stdint.h>

#define SECOND 1000000000

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)time.tv_sec * SECOND + time.tv_nsec;
}

int pthread_clockjoin_np(pthread_t thread, void **result, clockid_t clock,
                         const struct timespec *deadline)
{
    struct timespec now, wall;
    clock_gettime(clock, &now);
    clock_gettime(CLOCK_REALTIME, &wall);
    int64_t limit = nanoseconds(wall) + (nanoseconds(*deadline) - nanoseconds(now));
    return pthread_timedjoin_np(thread, result, &(struct timespec){limit / SECOND, limit % SECOND});
}
