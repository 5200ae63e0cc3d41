// Mono samples between the network, which delivers them in bursts, and PipeWire's graph. One thread
// writes and another reads, and neither waits. What would only add delay is left out.
#pragma once

#include <stdatomic.h>

#include "base/clock.h"
#include "daemon/audio/packet.h"

enum {
    JITTER_CAPACITY = 1 << 15, // frames, as are all amounts here
    // A read leaves no more than this behind.
    JITTER_DELAY_MAX = SOUND_RATE / 5,
};

// All zero at first.
struct jitter_buffer {
    float samples[JITTER_CAPACITY];
    _Atomic uint32_t written, read;

    // The reader's.
    bool is_playing;
    int extra_reserve;        // grows each time that the sound breaks up, and shrinks otherwise
    int lowest, since_review; // the least that a read has left behind, over so much sound
    int64_t last_read;
};

void jitter_buffer_write(struct jitter_buffer *buffer, const float *samples, int count);
// Gives silence when it has too little.
void jitter_buffer_read(struct jitter_buffer *buffer, float *samples, int count, int64_t now);
