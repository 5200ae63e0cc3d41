// What one client's link carries, and whether it is behind, from its acknowledgements. It reads no
// clock.
#pragma once

#include "base/clock.h"
#include "base/util.h"

enum {
    IN_FLIGHT_MAX = 512
};

// Totals of a run of frames that were acknowledged one after another.
struct delivery {
    double bits;
    int64_t span;     // from the acknowledgement before them to their last
    int64_t busy;     // the part of that in which the link was working on them
    double crowd;     // the most bits that were in flight at once
    int64_t quickest; // the shortest round trip
};

struct link {
    // In bits a second: what it carried when it was last full, or the most that it has since.
    double capacity;
    bool is_measured; // that stems from more than a few small frames
    int bitrate;      // for its stream; BITRATE_MAX until the link has been found wanting
    bool is_guess;    // it stems from the first frame, and the link has not been found full since

    uint32_t sent, acknowledged; // sequence numbers
    struct {
        int64_t time;
        int64_t bits;
    } flight[IN_FLIGHT_MAX];
    int64_t bits_in_flight;
    int overdraft; // frames in a row that were sent while it was behind
    // Frames queue behind a keyframe for a while. Skipping them would only call for another.
    uint32_t keyframe;     // the last one's sequence number
    int64_t keyframe_time; // that it takes on this link; 0 once that queue has gone

    int64_t round_trip; // of the latest frame
    int64_t base;       // a round trip with nothing in its way
    int64_t probe_sent;
    int64_t shortest;       // of the probes: a slow one would make frames look fast. 0: none yet
    bool is_probing;        // the answer has yet to come
    bool was_cut;           // and has not been found to have room since
    bool must_drain;        // for a probe
    int64_t last_arrival;   // of an acknowledgement, had the client not kept it back
    struct delivery round;  // since the bitrate was last looked at
    struct delivery queued; // the rounds in a row that found the link full
    int64_t grow_after;
};

void link_init(struct link *link);

// What it is thought to carry: `ceiling`, until that has been measured.
int link_estimate(const struct link *link, int ceiling);

// Whether no frame has been acknowledged yet, so that the link may be of any speed.
bool link_is_untried(const struct link *link);

// Whether the client has stopped answering, so that its estimate may no longer hold.
bool link_is_stalled(const struct link *link, int64_t now);

// Whether frames are piling up, so that it would be better not to encode another.
bool link_is_behind(const struct link *link, int64_t now);

// Whether a frame that has been encoded all the same had better not be sent.
bool link_must_skip(const struct link *link, int64_t now);

// How long the oldest frame has been in flight; 0 if there is none.
int64_t link_oldest_age(const struct link *link, int64_t now);

// Not when it must skip. Returns the frame's sequence number.
uint32_t link_send(struct link *link, size_t size, bool is_keyframe, int64_t now);

// The client has all frames up to `sequence`, and waited for `held` before it said so. `ceiling` is
// the highest bitrate. Returns false, with nothing changed, unless that frame is in flight.
bool link_acknowledge(struct link *link, uint32_t sequence, int64_t held, int ceiling, int64_t now);

// A probe is a few bytes that the client answers at once. Returns whether one is to be sent now.
bool link_start_probe(struct link *link, int64_t now);
// Returns false if none was awaited.
bool link_finish_probe(struct link *link, int64_t now);
