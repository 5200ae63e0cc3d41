#include "daemon/audio/resampler.h"

#include <math.h>

// In frames. A lag is averaged over SMOOTHING, against jitter, and worked off over EVENING_OUT. At
// four or more to one that does not overshoot. A card that is 200 ppm off leaves a lag of 1 ms, and
// the largest lag bends the pitch by 0.4 %.
enum {
    SMOOTHING = SOUND_RATE,
    EVENING_OUT = 5 * SOUND_RATE,
    LAG_MAX = SOUND_RATE / 50
};

static double step_of(const struct drift *drift)
{
    return 1 + drift->lag / EVENING_OUT;
}

struct correction drift_add(struct drift *drift, int64_t time, int frames)
{
    double lag =
        (double)(drift->time - time) * SOUND_RATE / SECOND + drift->waiting / step_of(drift);
    struct correction fix = {0};
    if (!drift->time || lag < -DRIFT_SILENCE_MAX) {
        fix.restart = true;
        *drift = (struct drift){.time = time};
    } else if (lag < -LAG_MAX) {
        fix.silence = (int)-lag;
    } else if (lag > LAG_MAX) {
        fix.skip = (int)fmin(lag, frames);
    } else {
        drift->lag += (lag - drift->lag) * frames / (SMOOTHING + frames);
    }
    drift->waiting += fix.silence + frames - fix.skip;
    return fix;
}

bool drift_take(struct drift *drift, int frames, struct span *span)
{
    double step = step_of(drift);
    if (drift->waiting < frames * step + RESAMPLER_REACH)
        return false;
    *span = (struct span){drift->time, drift->waiting, step};
    drift->time += frames * SECOND / SOUND_RATE;
    drift->waiting -= frames * step;
    return true;
}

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

void resampler_read(const struct resampler *resampler, const float *input, int channels,
                    double position, float *output)
{
    int frame = (int)position;
    double phase = (position - frame) * RESAMPLER_PHASES;
    const float *before = resampler->weights[(int)phase];
    const float *after = resampler->weights[(int)phase + 1];
    float between = (float)(phase - (int)phase);

    input += (frame + 1 - RESAMPLER_REACH) * channels;
    for (int pair = 0; pair < channels; pair += 2) {
        float left = 0, right = 0;
        for (int i = 0; i < 2 * RESAMPLER_REACH; i++) {
            float weight = before[i] + (after[i] - before[i]) * between;
            left += weight * input[i * channels + pair];
            right += weight * input[i * channels + pair + 1];
        }
        output[pair] = left;
        output[pair + 1] = right;
    }
}
