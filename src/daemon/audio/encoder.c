#include "daemon/audio/encoder.h"

#include <opus_multistream.h>
#include <string.h>

#include "daemon/audio/resampler.h"

enum {
    COMPLEXITY = 5, // of 10: those above cost half as much again, for little at these bitrates
    RINGING = SOUND_RATE * 30 / 1000, // silent frames after which Opus has let out all it was given
    OPUS_SIZE_MAX = 1280 * SOUND_CHANNELS_MAX,
    KEPT = 2 * SOUND_FRAMES_MAX // more than can be left waiting, and the resampler's reach
};

struct audio_encoder {
    audio_callback *callback;
    void *data;
    int channels, frames; // of a packet
    OpusMSEncoder *opus;
    struct mixer mixer;
    float reduction; // the limiter's
    struct drift drift;
    struct resampler resampler;
    int64_t quiet; // how many of the newest frames are silent
    uint8_t silence[OPUS_SIZE_MAX];
    int silence_size;
    float samples[]; // the last KEPT frames, and room for what one chunk adds
};

static const float no_samples[SOUND_FRAMES_MAX * SOUND_CHANNELS_MAX];

static bool check(const struct audio_params *params, struct error *error)
{
    if (params->channels != 2 && params->channels != 6 && params->channels != 8)
        return fail(error, "%d channels: expected 2, 6 or 8", params->channels);
    if (params->packet_ms != 5 && params->packet_ms != 10 && params->packet_ms != 20)
        return fail(error, "packets of %d ms: expected 5, 10 or 20", params->packet_ms);
    if (params->bitrate < 8000 * params->channels || params->bitrate > 256000 * params->channels)
        return fail(error, "%d bit/s: expected 8000 to 256000 for each channel", params->bitrate);
    return true;
}

static OpusMSEncoder *open_opus(const struct audio_params *params, struct error *error)
{
    int result;
    struct opus_layout layout = audio_opus_layout(params);
    OpusMSEncoder *opus = opus_multistream_encoder_create(
        SOUND_RATE, params->channels, layout.streams, layout.coupled, layout.mapping,
        OPUS_APPLICATION_RESTRICTED_LOWDELAY, &result);
    if (!opus) {
        error_set(error, "cannot make an Opus encoder: %s", opus_strerror(result));
        return NULL;
    }
    opus_multistream_encoder_ctl(opus, OPUS_SET_BITRATE(params->bitrate));
    opus_multistream_encoder_ctl(opus, OPUS_SET_VBR(!params->constant_rate));
    opus_multistream_encoder_ctl(opus, OPUS_SET_COMPLEXITY(COMPLEXITY));
    return opus;
}

static size_t size_of(int frames, int channels)
{
    return sizeof(float) * frames * channels;
}

struct audio_encoder *audio_encoder_create(const struct audio_params *params,
                                           audio_callback *callback, void *data,
                                           struct error *error)
{
    OpusMSEncoder *opus = check(params, error) ? open_opus(params, error) : NULL;
    if (!opus)
        return NULL;
    struct audio_encoder *encoder = allocate(
        sizeof(*encoder) + size_of(KEPT + DRIFT_SILENCE_MAX + CHUNK_FRAMES_MAX, params->channels));
    encoder->callback = callback;
    encoder->data = data;
    encoder->channels = params->channels;
    encoder->frames = params->packet_ms * SOUND_RATE / 1000;
    encoder->opus = opus;
    resampler_init(&encoder->resampler);
    encoder->silence_size = opus_multistream_encode_float(opus, no_samples, encoder->frames,
                                                          encoder->silence, OPUS_SIZE_MAX);
    return encoder;
}

void audio_encoder_destroy(struct audio_encoder *encoder)
{
    if (!encoder)
        return;
    opus_multistream_encoder_destroy(encoder->opus);
    free(encoder);
}

// Returns how many frames there are now.
static int append(struct audio_encoder *encoder, const struct chunk *chunk, struct correction fix)
{
    int channels = encoder->channels, frames = chunk->frames - fix.skip;
    if (fix.restart)
        memset(encoder->samples, 0, size_of(KEPT, channels));
    memset(&encoder->samples[KEPT * channels], 0, size_of(fix.silence, channels));

    if (encoder->mixer.inputs != chunk->channels)
        mixer_init(&encoder->mixer, chunk->channels, NULL, channels);
    float *added = &encoder->samples[(KEPT + fix.silence) * channels];
    mixer_run(&encoder->mixer, &chunk->samples[fix.skip * chunk->channels], frames, added);
    bool heard = limit_peaks(&encoder->reduction, added, frames, channels);
    encoder->quiet = heard ? 0 : encoder->quiet + fix.silence + frames;
    return KEPT + fix.silence + frames;
}

static void send_packet(struct audio_encoder *encoder, int frames, const struct span *span)
{
    float samples[SOUND_FRAMES_MAX * SOUND_CHANNELS_MAX];
    uint8_t opus[OPUS_SIZE_MAX];
    struct sound_packet packet = {span->time, no_samples, encoder->silence};
    int size = encoder->silence_size;
    // A desktop is silent most of the time, and that should cost nothing.
    if ((double)encoder->quiet < span->start + RESAMPLER_REACH + RINGING) {
        for (int i = 0; i < encoder->frames; i++)
            resampler_read(&encoder->resampler, encoder->samples, encoder->channels,
                           frames - span->start + i * span->step, &samples[i * encoder->channels]);
        size = opus_multistream_encode_float(encoder->opus, samples, encoder->frames, opus,
                                             sizeof(opus));
        packet = (struct sound_packet){span->time, samples, opus};
    }
    packet.opus_size = size;
    if (size > 0)
        encoder->callback(encoder->data, &packet);
}

void audio_encoder_add(struct audio_encoder *encoder, const struct chunk *chunk)
{
    int frames = append(encoder, chunk, drift_add(&encoder->drift, chunk->time, chunk->frames));
    for (struct span span; drift_take(&encoder->drift, encoder->frames, &span);)
        send_packet(encoder, frames, &span);
    memmove(encoder->samples, &encoder->samples[(frames - KEPT) * encoder->channels],
            size_of(KEPT, encoder->channels));
}
