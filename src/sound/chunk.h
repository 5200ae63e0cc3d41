// Sound as it was captured: at SOUND_RATE by the sound card's clock.
#pragma once

#include "consumer/packets.h"

enum {
    CHUNK_FRAMES_MAX = 1024
};

struct chunk {
    int64_t time; // of its first frame
    int frames;
    float samples[CHUNK_FRAMES_MAX * SOUND_CHANNELS]; // interleaved
};
