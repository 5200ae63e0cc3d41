// Sound that needs no encoder.
#pragma once

#include "consumer/packets.h"

static inline struct sound_packet silence_at(int64_t time)
{
    static const float samples[SOUND_FRAMES * SOUND_CHANNELS];
    // One stereo CELT frame of 10 ms with its silence flag set: RFC 6716, 3.1 and 4.3.
    static const uint8_t opus[] = {0xf4, 0xff, 0xfe};
    return (struct sound_packet){time, samples, opus, sizeof opus};
}
