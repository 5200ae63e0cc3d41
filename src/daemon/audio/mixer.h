// Takes samples from one layout of channels to another, and keeps the sum from clipping.
#pragma once

#include "daemon/audio/packet.h"

enum {
    CHUNK_FRAMES_MAX = 1024,
    MIXER_INPUTS_MAX = 64
};

// Sound as it was captured: at SOUND_RATE by the sound card's clock.
struct chunk {
    int64_t time; // of its first frame
    int frames;
    int channels;                                         // as in `struct audio_params`
    float samples[CHUNK_FRAMES_MAX * SOUND_CHANNELS_MAX]; // interleaved
};

struct mixer {
    int inputs, outputs;
    float gains[MIXER_INPUTS_MAX][SOUND_CHANNELS_MAX];
};

// `positions` has PipeWire's name for each input. The outputs are those of `struct audio_params`,
// and so are the inputs if it is NULL. A speaker that the input lacks stays silent.
void mixer_init(struct mixer *mixer, int inputs, const uint32_t *positions, int outputs);
// The fewest of 2, 6 and 8 channels that keep apart all the speakers that it feeds.
int mixer_channels_needed(const struct mixer *mixer);
// Samples that are no sound, such as NaN, count as silence.
void mixer_run(const struct mixer *mixer, const float *input, int frames, float *output);

// Turns all channels down at once where one would clip, and slowly up again. `*reduction` is its
// state, and 0 at first. Returns whether the samples hold anything but silence.
bool limit_peaks(float *reduction, float *samples, int frames, int channels);
