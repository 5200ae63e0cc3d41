#include "daemon/audio/blend.h"

#include <string.h>

#include "base/clock.h"
#include "daemon/audio/mixer.h"

enum {
    CAPACITY = 3 * SOUND_RATE, // more than a tap holds while the loop is busy
    PATIENCE = SOUND_RATE / 5  // an input that is this far behind the other is not waited for
};

// These two go by whole seconds first, since the product would overflow after two days.
static int64_t frame_at(int64_t time)
{
    return time / SECOND * SOUND_RATE + (time % SECOND * SOUND_RATE + SECOND / 2) / SECOND;
}

static int64_t time_of(int64_t frame)
{
    return frame / SOUND_RATE * SECOND + frame % SOUND_RATE * SECOND / SOUND_RATE;
}

static size_t size_of(const struct blend *blend, int64_t frames)
{
    return sizeof(float) * frames * blend->channels;
}

void blend_init(struct blend *blend, int channels)
{
    *blend = (struct blend){.channels = channels};
    blend->samples = blend->room = allocate(size_of(blend, CAPACITY));
}

void blend_finish(struct blend *blend)
{
    free(blend->room);
}

void blend_add(struct blend *blend, enum audio_input input, int64_t time, const float *samples,
               int frames)
{
    int64_t first = frame_at(time);
    if (!blend->start || first + frames > blend->start + CAPACITY) { // both have been away
        blend->start = first;
        blend->frames = 0;
    }
    // Not for each packet that is taken: after a gap there are hundreds in a row.
    if (blend->samples != blend->room)
        blend->samples = memmove(blend->room, blend->samples, size_of(blend, blend->frames));
    blend->ends[input] = first + frames;
    int offset = (int)later(first - blend->start, -frames), end = offset + frames;
    if (end > blend->frames) {
        memset(&blend->samples[blend->frames * blend->channels], 0,
               size_of(blend, end - blend->frames));
        blend->frames = end;
    }
    for (int i = max_int(-offset, 0) * blend->channels; i < frames * blend->channels; i++)
        blend->samples[offset * blend->channels + i] += samples[i];
}

bool blend_take(struct blend *blend, int frames, int64_t *time, float *samples)
{
    int64_t end = blend->start + blend->frames, complete = end;
    for (int input = 0; input < AUDIO_INPUTS; input++) {
        if (blend->ends[input] > end - PATIENCE)
            complete = earlier(complete, blend->ends[input]);
    }
    if (complete - blend->start < frames)
        return false;
    *time = time_of(blend->start);
    memcpy(samples, blend->samples, size_of(blend, frames));
    limit_peaks(&blend->reduction, samples, frames, blend->channels);
    blend->start += frames;
    blend->frames -= frames;
    blend->samples += frames * blend->channels;
    return true;
}

bool blend_peek(const struct blend *blend, int offset, int frames, int64_t *time, float *samples)
{
    if (offset + frames > blend->frames)
        return false;
    float reduction = blend->reduction;
    *time = time_of(blend->start + offset);
    memcpy(samples, &blend->samples[offset * blend->channels], size_of(blend, frames));
    limit_peaks(&reduction, samples, frames, blend->channels);
    return true;
}
