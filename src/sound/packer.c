#include "sound/packer.h"

#include <math.h>
#include <opus.h>
#include <string.h>

#include "sound/drift.h"
#include "sound/resampler.h"

enum {
    BITRATE = 128000,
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

    // Any program can play a NaN, and FFmpeg's AAC encoder would give up on it.
    float *next = &packer->samples[(KEPT + mend.silence) * SOUND_CHANNELS];
    for (int i = mend.skip * SOUND_CHANNELS; i < chunk->frames * SOUND_CHANNELS; i++)
        *next++ = fabsf(chunk->samples[i]) <= LOUDEST ? chunk->samples[i] : 0;
    return KEPT + mend.silence + chunk->frames - mend.skip;
}

static void send_packet(struct packer *packer, int frames, const struct stretch *stretch)
{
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
