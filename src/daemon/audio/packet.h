// What a subscriber to the desktop's sound asks for, and what it is given.
#pragma once

#include "base/util.h"

enum {
    SOUND_RATE = 48000,
    SOUND_PRE_SKIP = 120, // by how many frames Opus's output lags its input
    SOUND_CHANNELS_MAX = 8,
    SOUND_FRAMES_MAX = 960,
    // Of AUDIO_STEREO's packets.
    SOUND_CHANNELS = 2,
    SOUND_FRAMES = 480
};

struct audio_params {
    int channels;       // the first 2, 6 or 8 of FL, FR, FC, LFE, RL, RR, SL, SR
    int packet_ms;      // 5, 10 or 20
    bool constant_rate; // every packet has the same size, in silence too
    int bitrate;        // in bits a second: 8000 to 256000 for each channel
    bool uncoupled;     // each channel is an Opus stream of its own, for high bitrates
    // For a recording or a push: `[audio] microphone` is mixed in, surround has the streams that
    // containers know, and the sink stays as it is.
    bool for_output;
};

#define AUDIO_STEREO ((struct audio_params){.channels = 2, .packet_ms = 10, .bitrate = 128000})

static inline struct audio_params audio_params_for_output(int channels)
{
    return (struct audio_params){
        .channels = channels, .packet_ms = 10, .bitrate = 64000 * channels, .for_output = true};
}

// What a multistream decoder must be told: RFC 7845, 5.1.1. Coupled stereo is plain Opus.
struct opus_layout {
    int streams, coupled;
    uint8_t mapping[SOUND_CHANNELS_MAX];
};

// All but the last two surround channels go in pairs, as Moonlight's clients expect. MPEG-TS can
// only name the usual layout, in which those two are the centre and the LFE.
static inline struct opus_layout audio_opus_layout(const struct audio_params *params)
{
    int coupled = params->uncoupled ? 0 : max_int(params->channels / 2 - 1, 1);
    if (params->for_output && params->channels == 6)
        return (struct opus_layout){4, 2, {0, 1, 4, 5, 2, 3}};
    if (params->for_output && params->channels == 8)
        return (struct opus_layout){5, 3, {0, 1, 6, 7, 4, 5, 2, 3}};
    return (struct opus_layout){params->channels - coupled, coupled, {0, 1, 2, 3, 4, 5, 6, 7}};
}

// Each packet starts exactly where the last one ended, unless there was no sound to be had for a
// while: then `time` jumps ahead.
struct sound_packet {
    int64_t time;         // of its first frame, on the picture's clock
    const float *samples; // `packet_ms` of them for each channel, interleaved
    const uint8_t *opus;  // the same, encoded
    size_t opus_size;
    int channels;
};

// The packet is valid during the call.
typedef void audio_callback(void *data, const struct sound_packet *packet);

// A packet of audio_params_for_output() that needs no encoder.
static inline struct sound_packet silence_at(int64_t time, int channels)
{
    static const float samples[SOUND_FRAMES * SOUND_CHANNELS_MAX];
    // Each stream has one CELT frame of 10 ms with its silence flag set, and all but the last give
    // its length: RFC 6716, 3.1, 4.3 and appendix B. 5.1 has one pair less than 7.1.
    static const uint8_t stereo[] = {0xf4, 0xff, 0xfe};
    static const uint8_t surround[] = {0xf4, 2,    0xff, 0xfe, 0xf4, 2,    0xff, 0xfe, 0xf4, 2,
                                       0xff, 0xfe, 0xf0, 2,    0xff, 0xfe, 0xf0, 0xff, 0xfe};
    if (channels == 2)
        return (struct sound_packet){time, samples, stereo, sizeof stereo, channels};
    size_t skipped = channels == 6 ? 4 : 0;
    return (struct sound_packet){time, samples, surround + skipped, sizeof surround - skipped,
                                 channels};
}
