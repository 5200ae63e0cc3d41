// What the daemon is doing, in a word and a sentence. The log and systemd are told of each change,
// and the desktop is kept awake while it streams.
#pragma once

#include "base/error.h"
#include "base/limits.h"
#include "base/timer.h"

enum activity {
    STATE_IDLE,
    STATE_WAITING,
    STATE_STREAMING
};

struct desktop;

// Set the first four members, and call state_init. It must not move.
struct state {
    sd_event *loop;
    struct desktop *desktop;
    void (*changed)(void *data);
    void *data;

    // Those of the monitor that is the most active.
    enum activity activity;
    char detail[sizeof(((struct error *)NULL)->text)];
    struct screen_state {
        enum activity activity;
        struct error detail;
    } screens[STREAMS_MAX];

    struct inhibitor *inhibitor; // NULL: the desktop may sleep
    struct timer grace;
};

void state_init(struct state *state);
void state_finish(struct state *state);

// For one of the monitors that are shown: 0 is the configured one. Returns whether that is news.
bool state_set(struct state *state, int screen, enum activity activity, const char *detail);

// The desktop has gone. The next may be another, and has to be asked anew to stay awake.
void state_allow_sleep(struct state *state);

const char *state_name(const struct state *state);
