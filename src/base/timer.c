#include "base/timer.h"

#include "base/util.h"

// sd-event's default is 250 ms.
enum {
    ACCURACY_MICROSECONDS = 1000
};

static int on_time(UNUSED sd_event_source *source, UNUSED uint64_t now, void *data)
{
    struct timer *timer = data;
    timer->callback(timer->data);
    return 0;
}

void timer_init(struct timer *timer, sd_event *loop, void (*callback)(void *data), void *data)
{
    *timer = (struct timer){.callback = callback, .data = data};
    if (sd_event_add_time(loop, &timer->source, CLOCK_MONOTONIC, UINT64_MAX, ACCURACY_MICROSECONDS,
                          on_time, timer) < 0)
        abort(); // out of memory, as in allocate()
}

void timer_finish(struct timer *timer)
{
    timer->source = sd_event_source_disable_unref(timer->source);
}

void timer_start(struct timer *timer, int64_t delay)
{
    sd_event_source_set_time(timer->source, (clock_now() + delay) / MICROSECOND);
    sd_event_source_set_enabled(timer->source, SD_EVENT_ONESHOT);
}

void timer_stop(struct timer *timer)
{
    sd_event_source_set_enabled(timer->source, SD_EVENT_OFF);
}
