#include "sound/resampler.h"

#include <math.h>

// With Blackman's window, it is flat to 20 kHz, where Opus ends.
static double weight_at(double distance)
{
    double angle = M_PI * distance, in_window = angle / RESAMPLER_REACH;
    double window = 0.42 + 0.5 * cos(in_window) + 0.08 * cos(2 * in_window);
    return distance == 0 ? 1 : window * sin(angle) / angle;
}

void resampler_init(struct resampler *resampler)
{
    for (int phase = 0; phase <= RESAMPLER_PHASES; phase++)
        for (int i = 0; i < 2 * RESAMPLER_REACH; i++)
            resampler->weights[phase][i] =
                (float)weight_at(i + 1 - RESAMPLER_REACH - (double)phase / RESAMPLER_PHASES);
}

static void read_frame(const struct resampler *resampler, const float *input, double position,
                       float *output)
{
    int frame = (int)position;
    double phase = (position - frame) * RESAMPLER_PHASES;
    const float *before = resampler->weights[(int)phase];
    const float *after = resampler->weights[(int)phase + 1];
    float between = (float)(phase - (int)phase);

    float sums[SOUND_CHANNELS] = {0};
    input += (frame + 1 - RESAMPLER_REACH) * SOUND_CHANNELS;
    for (int i = 0; i < 2 * RESAMPLER_REACH; i++) {
        float weight = before[i] + (after[i] - before[i]) * between;
        for (int channel = 0; channel < SOUND_CHANNELS; channel++)
            sums[channel] += weight * input[i * SOUND_CHANNELS + channel];
    }
    for (int channel = 0; channel < SOUND_CHANNELS; channel++)
        output[channel] = sums[channel];
}

void resampler_read(const struct resampler *resampler, const float *input, double start,
                    double step, float output[SOUND_FRAMES * SOUND_CHANNELS])
{
    for (int i = 0; i < SOUND_FRAMES; i++)
        read_frame(resampler, input, start + i * step, &output[i * SOUND_CHANNELS]);
}
