#include "sound/packer.h"

#include <math.h>
#include <opus.h>
#include <string.h>

#include "consumer/silence.h"
#include "sound/drift.h"
#include "sound/resampler.h"

enum {
    BITRATE = 128000,
    COMPLEXITY = 5, // of 10: those above cost half as much again, for little at this bitrate
    RINGING = 3,    // silent packets after which the encoder has let out all that it was given
    OPUS_SIZE_MAX = 1276, // of a packet with one frame
    FRAME_SIZE = SOUND_CHANNELS * sizeof(float),
    KEPT = 2 * SOUND_FRAMES // more than can be left waiting, and the resampler's reach before that
};
#define LOUDEST 16.0F // a mix may go beyond 1

struct packer {
    void (*packet)(void *data, const struct sound_packet *packet);
    void *data;
    OpusEncoder *opus;
    struct drift drift;
    struct resampler resampler;
    int64_t quiet;      // how many of the newest frames are silent
    int64_t silent_run; // of packets
    // The last KEPT frames, and room for what one chunk adds.
    float samples[(KEPT + DRIFT_SILENCE_MAX + CHUNK_FRAMES_MAX) * SOUND_CHANNELS];
};

struct packer *packer_create(void (*packet)(void *data, const struct sound_packet *packet),
                             void *data, struct error *error)
{
    int result;
    OpusEncoder *opus = opus_encoder_create(SOUND_RATE, SOUND_CHANNELS,
                                            OPUS_APPLICATION_RESTRICTED_LOWDELAY, &result);
    if (!opus) {
        error_set(error, "cannot make an Opus encoder: %s", opus_strerror(result));
        return NULL;
    }
    opus_encoder_ctl(opus, OPUS_SET_BITRATE(BITRATE));
    opus_encoder_ctl(opus, OPUS_SET_COMPLEXITY(COMPLEXITY));

    struct packer *packer = NEW(struct packer);
    packer->packet = packet;
    packer->data = data;
    packer->opus = opus;
    resampler_init(&packer->resampler);
    return packer;
}

void packer_destroy(struct packer *packer)
{
    if (!packer)
        return;
    opus_encoder_destroy(packer->opus);
    free(packer);
}

// Returns how many frames there are now.
static int append(struct packer *packer, const struct chunk *chunk, struct mend mend)
{
    if (mend.restart)
        memset(packer->samples, 0, (size_t)KEPT * FRAME_SIZE);
    memset(&packer->samples[KEPT * SOUND_CHANNELS], 0, (size_t)mend.silence * FRAME_SIZE);

    packer->quiet += mend.silence;
    // Any program can play a NaN, and FFmpeg's AAC encoder would give up on it.
    float *next = &packer->samples[(KEPT + mend.silence) * SOUND_CHANNELS];
    int count = (chunk->frames - mend.skip) * SOUND_CHANNELS, heard = 0;
    const float *samples = &chunk->samples[mend.skip * SOUND_CHANNELS];
    for (int i = 0; i < count; i++) {
        next[i] = fabsf(samples[i]) <= LOUDEST ? samples[i] : 0;
        heard |= next[i] != 0;
    }
    packer->quiet = heard ? 0 : packer->quiet + count / SOUND_CHANNELS;
    return KEPT + mend.silence + chunk->frames - mend.skip;
}

static void send_packet(struct packer *packer, int frames, const struct stretch *stretch)
{
    // A desktop is silent most of the time, and that should cost nothing.
    bool is_silent = (double)packer->quiet >= stretch->start + RESAMPLER_REACH;
    packer->silent_run = is_silent ? packer->silent_run + 1 : 0;
    if (packer->silent_run > RINGING) {
        struct sound_packet silence = silence_at(stretch->time);
        packer->packet(packer->data, &silence);
        return;
    }
    float samples[SOUND_FRAMES * SOUND_CHANNELS];
    resampler_read(&packer->resampler, packer->samples, frames - stretch->start, stretch->step,
                   samples);
    uint8_t opus[OPUS_SIZE_MAX];
    int size = opus_encode_float(packer->opus, samples, SOUND_FRAMES, opus, sizeof(opus));
    if (size > 0)
        packer->packet(packer->data, &(struct sound_packet){stretch->time, samples, opus, size});
}

void packer_add(struct packer *packer, const struct chunk *chunk)
{
    int frames = append(packer, chunk, drift_add(&packer->drift, chunk->time, chunk->frames));
    for (struct stretch stretch; drift_take(&packer->drift, RESAMPLER_REACH, &stretch);)
        send_packet(packer, frames, &stretch);
    memmove(packer->samples, &packer->samples[(frames - KEPT) * SOUND_CHANNELS],
            (size_t)KEPT * FRAME_SIZE);
}
