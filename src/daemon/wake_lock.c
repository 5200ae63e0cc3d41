#include "daemon/wake_lock.h"

#include <stddef.h>

#define GRACE (10 * SECOND)

static void on_grace_over(void *data)
{
    wake_lock_release(data);
}

void wake_lock_init(struct wake_lock *lock, sd_event *loop)
{
    *lock = (struct wake_lock){.loop = loop};
    timer_init(&lock->grace, loop, on_grace_over, lock);
}

void wake_lock_finish(struct wake_lock *lock)
{
    inhibitor_destroy(lock->inhibitor);
    timer_finish(&lock->grace);
}

void wake_lock_hold(struct wake_lock *lock, const char *folder)
{
    lock->wanted = true;
    timer_stop(&lock->grace);
    if (!lock->inhibitor)
        lock->inhibitor = inhibitor_create(lock->loop, folder);
}

void wake_lock_release_soon(struct wake_lock *lock)
{
    if (lock->wanted)
        timer_start(&lock->grace, GRACE);
    lock->wanted = false;
}

void wake_lock_release(struct wake_lock *lock)
{
    lock->wanted = false;
    inhibitor_destroy(lock->inhibitor);
    lock->inhibitor = NULL;
}
