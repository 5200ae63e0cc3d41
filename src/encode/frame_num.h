// H.264 counts its frames in `frame_num`, which wraps. FFmpeg's decoder misses a wrap that falls on
// a lost frame, takes the frames after it for old ones, and shows none for a whole round. So only
// a keyframe mends such a loss, and the longer the count is, the rarer that is.
#pragma once

#include "encode/encoder.h"

// The frames in a round, by a keyframe's parameter sets; 0 if they do not say.
int frame_num_period(const struct packet *keyframe);

// Starts zeroed. Free `bytes`.
struct frame_num_widener {
    uint8_t *bytes;
    size_t capacity;
    int bits;        // of the encoder's own frame_num
    uint32_t frames; // since the keyframe
};

// Points `packet` at a copy whose frame_num is a byte longer. Give it each packet of a stream with
// at most 8 bits there, in which every frame is a reference.
void frame_num_widen(struct frame_num_widener *widener, struct packet *packet);
