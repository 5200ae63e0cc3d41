#include "sound/drift.h"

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

struct mend drift_add(struct drift *drift, int64_t time, int frames)
{
    double lag =
        (double)(drift->time - time) * SOUND_RATE / SECOND + drift->waiting / step_of(drift);
    struct mend mend = {0};
    if (!drift->time || lag < -DRIFT_SILENCE_MAX) {
        mend.restart = true;
        *drift = (struct drift){.time = time};
    } else if (lag < -LAG_MAX) {
        mend.silence = (int)-lag;
    } else if (lag > LAG_MAX) {
        mend.skip = (int)fmin(lag, frames);
    } else {
        drift->lag += (lag - drift->lag) * frames / (SMOOTHING + frames);
    }
    drift->waiting += mend.silence + frames - mend.skip;
    return mend;
}

bool drift_take(struct drift *drift, int margin, struct stretch *stretch)
{
    double step = step_of(drift);
    if (drift->waiting < SOUND_FRAMES * step + margin)
        return false;
    *stretch = (struct stretch){drift->time, drift->waiting, step};
    drift->time += SOUND_FRAMES * SECOND / SOUND_RATE;
    drift->waiting -= SOUND_FRAMES * step;
    return true;
}
