// One-shot timers on the daemon's loop.
#pragma once

#include <systemd/sd-event.h>

#include "base/clock.h"

struct timer {
    sd_event_source *source;
    void (*callback)(void *data);
    void *data;
};

// It starts stopped, and must not move afterwards.
void timer_init(struct timer *timer, sd_event *loop, void (*callback)(void *data), void *data);
void timer_finish(struct timer *timer);

// Replaces any earlier start.
void timer_start(struct timer *timer, int64_t delay);
void timer_stop(struct timer *timer);
