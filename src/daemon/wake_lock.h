// Inhibits idle and sleep while there is a stream, and across its short breaks: a desktop that has
// seen no input for hours locks the moment that it is allowed to.
#pragma once

#include <stdbool.h>

#include "base/timer.h"
#include "desktop/inhibitor.h"

// It must not move.
struct wake_lock {
    sd_event *loop;
    struct inhibitor *inhibitor; // NULL: not held
    struct timer grace;
    bool wanted;
};

void wake_lock_init(struct wake_lock *lock, sd_event *loop);
void wake_lock_finish(struct wake_lock *lock);

// `folder` is the private desktop's, or empty.
void wake_lock_hold(struct wake_lock *lock, const char *folder);
void wake_lock_release_soon(struct wake_lock *lock);
void wake_lock_release(struct wake_lock *lock);
