// Ties a sound card's clock to the picture's. A card that runs 200 ppm fast makes 360 ms too much
// sound in half an hour, so its frames are read at a pace that keeps each at the time of its
// capture. `struct drift` works out the pace, and `struct resampler` reads between the frames.
#pragma once

#include "base/clock.h"
#include "daemon/audio/packet.h"

enum {
    DRIFT_SILENCE_MAX = SOUND_RATE / 4, // frames; after a longer gap the packets' time jumps
    RESAMPLER_REACH = 16,               // how many frames it looks at on either side
    RESAMPLER_PHASES = 64
};

// All zero at first.
struct drift {
    int64_t time;   // of the next packet
    double waiting; // how many frames have come, from that packet's start on
    double lag;     // by how many frames the packets have lately been behind the capture
};

// What a break in the capture calls for, when it is too large to be evened out by the pace.
struct correction {
    bool restart; // forget the frames that wait
    int silence;  // frames to put before the new ones
    int skip;     // how many of the new ones to leave out
};

// `frames` have come, of which the first was captured at `time`.
struct correction drift_add(struct drift *drift, int64_t time, int frames);

// The frames that make one packet.
struct span {
    int64_t time;
    double start; // how many frames before the end of those that have come
    double step;  // captured frames for each of the packet's
};

// False until enough frames have come to resample a packet of `frames`.
bool drift_take(struct drift *drift, int frames, struct span *span);

// A windowed sinc, for rates that are close to each other.
struct resampler {
    float weights[RESAMPLER_PHASES + 1][2 * RESAMPLER_REACH];
};

void resampler_init(struct resampler *resampler);
// Makes the one frame that lies `position` frames into `input`.
void resampler_read(const struct resampler *resampler, const float *input, int channels,
                    double position, float *output);
