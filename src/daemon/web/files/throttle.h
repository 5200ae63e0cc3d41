// How fast a viewer's files may go. They get what the picture leaves of the link: a ping measures
// the round trip on the picture's connection, and the rate falls as soon as that grows. The caller
// gives the time, so that tests can simulate it.
#pragma once

#include "base/clock.h"
#include "base/util.h"

struct throttle {
    double rate; // bytes a second
    enum {
        THROTTLE_MEASURING, // the idle link's round trip
        THROTTLE_STARTING,  // no queue has been met
        THROTTLE_STEADY
    } phase;
    int64_t shortest_trip;
    int64_t last_queue; // what the last probe took beyond that
    double jitter;      // the mean of what a probe takes less than the one before it
    int steps;          // probes since the rate was last cut
    int64_t probed;     // when the probe under way left, or 0
    int64_t last_budget;
    bool was_used_up; // since the last probe came back; the caller sets it
};

// Forgets the link, but not a probe that is under way.
void throttle_restart(struct throttle *throttle);

// Whether to send a probe now.
bool throttle_start_probe(struct throttle *throttle, int64_t now);
void throttle_finish_probe(struct throttle *throttle, int64_t now);

// The bytes that may go for the time since the last call.
int64_t throttle_budget(struct throttle *throttle, int64_t now);
// The most that may be allowed and not yet have arrived, so that no burst is saved up.
int64_t throttle_window(const struct throttle *throttle);
