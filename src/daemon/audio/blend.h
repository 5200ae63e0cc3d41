// Adds the microphone to the desktop's sound, each frame at the time of its capture. The two come
// from devices with clocks and cycles of their own, and either may be missing.
#pragma once

#include "daemon/audio/packet.h"

enum audio_input {
    INPUT_DESKTOP,
    INPUT_MICROPHONE,
    AUDIO_INPUTS
};

struct blend {
    int channels;
    float *room;
    float *samples; // in `room`: the sum so far, interleaved
    int frames;     // that it holds
    // In frames on the picture's clock: where the sum starts, and how far each input has come.
    int64_t start, ends[AUDIO_INPUTS];
    float reduction; // the limiter's
};

void blend_init(struct blend *blend, int channels);
void blend_finish(struct blend *blend);

// What comes for a time that has been taken already is left out.
void blend_add(struct blend *blend, enum audio_input input, int64_t time, const float *samples,
               int frames);

// Moves the oldest frames to `samples`, once each input has given its part or has fallen silent.
// Call it when both have delivered all that they have.
bool blend_take(struct blend *blend, int frames, int64_t *time, float *samples);

// Copies frames that are still incomplete, from `offset` on. False: there are not so many.
bool blend_peek(const struct blend *blend, int offset, int frames, int64_t *time, float *samples);
