// Ties a sound card's clock to the picture's. A card that runs 200 ppm fast makes 360 ms too much
// sound in half an hour, so its frames are read at a pace that keeps each at the time of its
// capture. This is the arithmetic alone: it sees no samples and no real clock.
#pragma once

#include "base/clock.h"
#include "base/util.h"
#include "consumer/packets.h"

enum {
    DRIFT_SILENCE_MAX = SOUND_RATE / 4 // frames; after a longer gap the packets' time jumps
};

// All zero at first.
struct drift {
    int64_t time;   // of the next packet
    double waiting; // how many frames have come, from that packet's start on
    double lag;     // by how many frames the packets have lately been behind the capture
};

// What a break in the capture calls for, when it is too large to be evened out by the pace.
struct mend {
    bool restart; // forget the frames that wait
    int silence;  // frames to put before the new ones
    int skip;     // how many of the new ones to leave out
};

// `frames` have come, of which the first was captured at `time`.
struct mend drift_add(struct drift *drift, int64_t time, int frames);

// The frames that make one packet.
struct stretch {
    int64_t time;
    double start; // how many frames before the end of those that have come
    double step;  // captured frames for each of the packet's
};

// False until enough frames have come for a packet, and `margin` more.
bool drift_take(struct drift *drift, int margin, struct stretch *stretch);
