#include "daemon/audio/encoder.h"

#include <opus_multistream.h>
#include <string.h>

#include "daemon/audio/blend.h"
#include "daemon/audio/resampler.h"

enum {
    COMPLEXITY = 5, // of 10: those above cost half as much again, for little at these bitrates
    RINGING = SOUND_RATE * 30 / 1000, // silent frames after which Opus has let out all it was given
    OPUS_SIZE_MAX = 1280 * SOUND_CHANNELS_MAX,
    KEPT = 2 * SOUND_FRAMES_MAX // more than can be left waiting, and the resampler's reach
};

// One device's sound, on its way to the picture's clock.
struct input {
    struct mixer mixer;
    float reduction; // the limiter's
    struct drift drift;
    int64_t quiet;  // how many of the newest frames are silent
    float *samples; // the last KEPT frames, and room for what one chunk adds
};

struct audio_encoder {
    audio_callback *callback;
    void *data;
    int channels, frames; // of a packet
    OpusMSEncoder *opus;
    size_t opus_state_size;
    struct resampler resampler;
    struct input inputs[AUDIO_INPUTS];
    bool blends;
    struct blend blend;
    int64_t quiet; // as an input's, for the blend
    uint8_t silence[OPUS_SIZE_MAX];
    int silence_size;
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
    struct audio_encoder *encoder = NEW(struct audio_encoder);
    for (int i = 0; i < (params->for_output ? AUDIO_INPUTS : 1); i++)
        encoder->inputs[i].samples =
            allocate(size_of(KEPT + DRIFT_SILENCE_MAX + CHUNK_FRAMES_MAX, params->channels));
    encoder->blends = params->for_output;
    if (encoder->blends)
        blend_init(&encoder->blend, params->channels);
    struct opus_layout layout = audio_opus_layout(params);
    encoder->opus_state_size = opus_multistream_encoder_get_size(layout.streams, layout.coupled);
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
    blend_finish(&encoder->blend);
    for (int i = 0; i < AUDIO_INPUTS; i++)
        free(encoder->inputs[i].samples);
    free(encoder);
}

// Returns how many frames there are now.
static int append(struct input *input, int channels, const struct chunk *chunk)
{
    struct correction fix = drift_add(&input->drift, chunk->time, chunk->frames);
    int frames = chunk->frames - fix.skip;
    if (fix.restart)
        memset(input->samples, 0, size_of(KEPT, channels));
    memset(&input->samples[KEPT * channels], 0, size_of(fix.silence, channels));

    if (input->mixer.inputs != chunk->channels)
        mixer_init(&input->mixer, chunk->channels, NULL, channels);
    float *added = &input->samples[(KEPT + fix.silence) * channels];
    mixer_run(&input->mixer, &chunk->samples[fix.skip * chunk->channels], frames, added);
    bool heard = limit_peaks(&input->reduction, added, frames, channels);
    input->quiet = heard ? 0 : input->quiet + fix.silence + frames;
    return KEPT + fix.silence + frames;
}

// `no_samples` cost nothing: a desktop is silent most of the time.
static void send_packet(const struct audio_encoder *encoder, int64_t time, const float *samples)
{
    uint8_t opus[OPUS_SIZE_MAX];
    bool is_silent = samples == no_samples;
    int size = is_silent ? encoder->silence_size
                         : opus_multistream_encode_float(encoder->opus, samples, encoder->frames,
                                                         opus, sizeof(opus));
    if (size > 0)
        encoder->callback(encoder->data,
                          &(struct sound_packet){time, samples, is_silent ? encoder->silence : opus,
                                                 size, encoder->channels});
}

static void add(struct audio_encoder *encoder, enum audio_input which, const struct chunk *chunk)
{
    struct input *input = &encoder->inputs[which];
    int channels = encoder->channels, frames = append(input, channels, chunk);
    float samples[SOUND_FRAMES_MAX * SOUND_CHANNELS_MAX];
    for (struct span span; drift_take(&input->drift, encoder->frames, &span);) {
        bool is_heard = (double)input->quiet < span.start + RESAMPLER_REACH + RINGING;
        for (int i = 0; is_heard && i < encoder->frames; i++)
            resampler_read(&encoder->resampler, input->samples, channels,
                           frames - span.start + i * span.step, &samples[i * channels]);
        if (encoder->blends)
            blend_add(&encoder->blend, which, span.time, is_heard ? samples : no_samples,
                      encoder->frames);
        else
            send_packet(encoder, span.time, is_heard ? samples : no_samples);
    }
    memmove(input->samples, &input->samples[(frames - KEPT) * channels], size_of(KEPT, channels));
}

void audio_encoder_add(struct audio_encoder *encoder, const struct chunk *chunk)
{
    add(encoder, INPUT_DESKTOP, chunk);
}

void audio_encoder_add_microphone(struct audio_encoder *encoder, const struct chunk *chunk)
{
    if (encoder->blends)
        add(encoder, INPUT_MICROPHONE, chunk);
}

void audio_encoder_blend(struct audio_encoder *encoder)
{
    float samples[SOUND_FRAMES_MAX * SOUND_CHANNELS_MAX];
    for (int64_t time; blend_take(&encoder->blend, encoder->frames, &time, samples);) {
        bool is_heard = memcmp((const void *)samples, (const void *)no_samples,
                               size_of(encoder->frames, encoder->channels)) != 0;
        encoder->quiet = is_heard ? 0 : encoder->quiet + encoder->frames;
        send_packet(encoder, time, encoder->quiet > RINGING ? no_samples : samples);
    }
}

// Opus's state holds no pointers, so a copy goes on where the original stands.
void audio_encoder_drain(const struct audio_encoder *encoder, audio_callback *callback, void *data)
{
    if (!encoder->blends)
        return;
    struct audio_encoder copy = *encoder;
    copy.callback = callback;
    copy.data = data;
    copy.opus = memcpy(allocate(copy.opus_state_size), encoder->opus, copy.opus_state_size);
    float samples[SOUND_FRAMES_MAX * SOUND_CHANNELS_MAX];
    int64_t time;
    for (int at = 0; blend_peek(&copy.blend, at, copy.frames, &time, samples); at += copy.frames)
        send_packet(&copy, time, samples);
    free(copy.opus);
}
