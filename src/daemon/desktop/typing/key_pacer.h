// GNOME Shell sends each key through its input method, but applies modifiers at once. In a burst,
// keys would get the modifiers of those after them. So this holds back a modifier, and all that
// follows it, until the key before has had time to arrive.
#pragma once

#include "base/queue.h"
#include "base/timer.h"
#include "daemon/input/injector.h"

struct key_pacer {
    struct injector *injector;
    bool is_on;
    void (*drained)(void *data); // from the loop
    void *data;

    struct queue waiting;
    struct timer timer;
    int64_t last_press;
};

// It must not move afterwards.
void key_pacer_init(struct key_pacer *pacer, sd_event *loop, void (*drained)(void *data),
                    void *data);
void key_pacer_finish(struct key_pacer *pacer);

// As an injector's `send`. The caller limits how much waits.
bool key_pacer_send(struct key_pacer *pacer, const struct input_event *event);
// Sends what waits at once.
void key_pacer_flush(struct key_pacer *pacer);
