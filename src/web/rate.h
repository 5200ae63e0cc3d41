// What one viewer's link carries, and whether it is behind, from its acknowledgements. It reads no
// clock.
#pragma once

#include "base/clock.h"
#include "base/util.h"

enum {
    IN_FLIGHT_MAX = 512
};

// Frames that were acknowledged one after another.
struct delivery {
    double bits;
    int64_t span; // from the acknowledgement before them to their last
    int64_t busy; // the part of that in which the link was working on them
};

struct rate {
    int estimate; // bits a second; BITRATE_MAX until the link has been found wanting

    uint32_t sent, acknowledged; // sequence numbers
    struct {
        int64_t time;
        size_t size;
    } flight[IN_FLIGHT_MAX];
    int overdraft; // frames in a row that were sent while it was behind

    int64_t round_trip;     // the latest
    int64_t shortest[2];    // round trips, in this period and the one before
    int64_t period_start;   // of the first of those
    int64_t last_arrival;   // of an acknowledgement, had the viewer not kept it back
    struct delivery round;  // since the estimate was last looked at
    struct delivery queued; // the rounds in a row that found the link full
    int64_t grow_after;
};

void rate_init(struct rate *rate);

// Whether frames are piling up, so that it would be better not to encode another.
bool rate_is_behind(const struct rate *rate, int64_t now);

// Whether a frame that has been encoded all the same had better not be sent.
bool rate_must_skip(const struct rate *rate, int64_t now);

// How long the oldest frame has been in flight; 0 if there is none.
int64_t rate_oldest_age(const struct rate *rate, int64_t now);

// Not when it must skip. Returns the frame's sequence number.
uint32_t rate_send(struct rate *rate, size_t size, int64_t now);

// The viewer has all frames up to `sequence`, and waited for `held` before it said so. `ceiling` is
// the configured bitrate. Returns false, with nothing changed, unless that frame is in flight.
bool rate_acknowledge(struct rate *rate, uint32_t sequence, int64_t held, int ceiling, int64_t now);
