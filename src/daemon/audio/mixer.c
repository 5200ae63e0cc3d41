#include "daemon/audio/mixer.h"

#include <math.h>
#include <spa/param/audio/raw.h>
#include <string.h>

#define HALF_POWER 0.70710678F
#define LOUDEST 16.0F               // a sink's mix may go beyond 1
#define CEILING 0.9F                // resampling and lossy codecs overshoot
#define RELEASE (0.5F / SOUND_RATE) // of the gain, in a frame

enum {
    FL,
    FR,
    FC,
    LFE,
    RL,
    RR,
    SL,
    SR
};

// The two speakers of 7.1 that each position lies between. Those of 7.1 itself come first.
#define AT(name) SPA_AUDIO_CHANNEL_##name
static const struct {
    uint32_t position;
    int first, second;
} speakers[] = {
    {AT(FL), FL, FL},  {AT(FR), FR, FR},     {AT(FC), FC, FC},   {AT(LFE), LFE, LFE},
    {AT(RL), RL, RL},  {AT(RR), RR, RR},     {AT(SL), SL, SL},   {AT(SR), SR, SR},
    {AT(RC), RL, RR},  {AT(FLC), FL, FC},    {AT(FRC), FR, FC},  {AT(RLC), RL, RL},
    {AT(RRC), RR, RR}, {AT(FLW), FL, SL},    {AT(FRW), FR, SR},  {AT(TFL), FL, FL},
    {AT(TFR), FR, FR}, {AT(TFC), FC, FC},    {AT(TRL), RL, RL},  {AT(TRR), RR, RR},
    {AT(TRC), RL, RR}, {AT(LFE2), LFE, LFE}, {AT(MONO), FL, FR},
};

static void place(float *gains, uint32_t position, int index)
{
    for (size_t i = 0; i < ARRAY_SIZE(speakers); i++) {
        int first = speakers[i].first, second = speakers[i].second;
        if (speakers[i].position == position) {
            gains[first] = gains[second] = first == second ? 1 : HALF_POWER;
            return;
        }
    }
    // Of channels that are only numbered, as on a studio's card, the first two are stereo.
    if (index <= FR)
        gains[index] = 1;
}

// The front pair keeps its level, so that stereo on a surround sink is as loud as on any other.
static void downmix(float *gains, int outputs)
{
    for (int side = 0; side < 2; side++) {
        if (outputs <= SL)
            gains[RL + side] += gains[SL + side];
        if (outputs <= FC)
            gains[FL + side] += HALF_POWER * (gains[FC] + gains[LFE] / 2 + gains[RL + side]);
    }
}

void mixer_init(struct mixer *mixer, int inputs, const uint32_t *positions, int outputs)
{
    *mixer = (struct mixer){inputs, outputs};
    if (inputs == 1) {
        mixer->gains[0][FL] = mixer->gains[0][FR] = 1;
        return;
    }
    for (int i = 0; i < inputs; i++) {
        place(mixer->gains[i], positions ? positions[i] : speakers[i].position, i);
        downmix(mixer->gains[i], outputs);
    }
}

int mixer_channels_needed(const struct mixer *mixer)
{
    bool fed[SOUND_CHANNELS_MAX] = {0};
    for (int from = 0; from < mixer->inputs; from++) {
        for (int to = 0; to < mixer->outputs; to++)
            fed[to] |= mixer->gains[from][to] != 0;
    }
    bool has_rear = fed[RL] || fed[RR], has_sides = fed[SL] || fed[SR];
    return has_rear && has_sides ? 8 : has_rear || has_sides || fed[FC] || fed[LFE] ? 6 : 2;
}

void mixer_run(const struct mixer *mixer, const float *input, int frames, float *output)
{
    memset(output, 0, sizeof(float) * frames * mixer->outputs);
    for (int frame = 0; frame < frames; frame++, output += mixer->outputs) {
        for (int from = 0; from < mixer->inputs; from++) {
            // Any program can play a NaN, and FFmpeg's AAC encoder would give up on it.
            float sample = *input++;
            if (sample != 0 && fabsf(sample) <= LOUDEST)
                for (int to = 0; to < mixer->outputs; to++)
                    output[to] += mixer->gains[from][to] * sample;
        }
    }
}

bool limit_peaks(float *reduction, float *samples, int frames, int channels)
{
    float gain = 1 - *reduction;
    bool heard = false;
    for (int frame = 0; frame < frames; frame++, samples += channels) {
        if (gain < 1)
            gain = fminf(gain + RELEASE, 1);
        for (int i = 0; i < channels; i++) {
            heard |= samples[i] != 0;
            if (fabsf(samples[i]) * gain > CEILING)
                gain = CEILING / fabsf(samples[i]);
        }
        for (int i = 0; gain < 1 && i < channels; i++)
            samples[i] *= gain;
    }
    *reduction = 1 - gain;
    return heard;
}
