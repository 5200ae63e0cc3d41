// Reads sound between its frames, at close to its own rate, through a windowed sinc.
#pragma once

#include "consumer/packets.h"

enum {
    RESAMPLER_REACH = 16, // how many frames it looks at on either side
    RESAMPLER_PHASES = 64
};

struct resampler {
    float weights[RESAMPLER_PHASES + 1][2 * RESAMPLER_REACH];
};

void resampler_init(struct resampler *resampler);

// Makes a packet's samples from the frames of `input` at start, start + step, and so on.
void resampler_read(const struct resampler *resampler, const float *input, double start,
                    double step, float output[SOUND_FRAMES * SOUND_CHANNELS]);
