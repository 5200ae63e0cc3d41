#include "daemon/output/container/sound_track.h"

#include <libavutil/intreadwrite.h>

#include "base/clock.h"

#define PACKET_TIME (SOUND_FRAMES * SECOND / SOUND_RATE)
// Sound that has been coming is given this long before it counts as missing.
#define PATIENCE SECOND
// Silence ends this far back, where the first packet of new sound would start.
#define USUAL_DELAY (100 * MILLISECOND)

enum {
    AAC_BITRATE = 80 * 1000,               // for each channel
    OPUS_PRE_ROLL = SOUND_RATE * 80 / 1000 // what a decoder needs after a seek: RFC 7845, 4.6
};

static AVChannelLayout layout_of(int channels)
{
    if (channels == 2)
        return (AVChannelLayout)AV_CHANNEL_LAYOUT_STEREO;
    return channels == 6 ? (AVChannelLayout)AV_CHANNEL_LAYOUT_5POINT1_BACK
                         : (AVChannelLayout)AV_CHANNEL_LAYOUT_7POINT1;
}

// Mapping family 1 lists the speakers in Vorbis's order. Returns how many bytes that takes.
static size_t describe_surround(uint8_t *bytes, int channels)
{
    static const uint8_t order[2][SOUND_CHANNELS_MAX] = {{0, 2, 1, 4, 5, 3},
                                                         {0, 2, 1, 6, 7, 4, 5, 3}};
    struct audio_params params = audio_params_for_output(channels);
    struct opus_layout layout = audio_opus_layout(&params);
    bytes[0] = 1;
    bytes[1] = layout.streams;
    bytes[2] = layout.coupled;
    for (int i = 0; i < channels; i++)
        bytes[3 + i] = layout.mapping[order[channels == 8][i]];
    return 3 + channels;
}

static void describe_opus(AVCodecParameters *parameters, int channels)
{
    // RFC 7845, 5.1: after the name come version, channels, pre-skip, rate, gain and mapping.
    uint8_t head[21 + SOUND_CHANNELS_MAX] = "OpusHead\1";
    head[9] = channels;
    AV_WL16(head + 10, SOUND_PRE_SKIP);
    AV_WL32(head + 12, SOUND_RATE);
    size_t size = 18 + (channels > 2 ? describe_surround(head + 18, channels) : 1);
    parameters->codec_type = AVMEDIA_TYPE_AUDIO;
    parameters->codec_id = AV_CODEC_ID_OPUS;
    parameters->sample_rate = SOUND_RATE;
    parameters->ch_layout = layout_of(channels);
    parameters->frame_size = SOUND_FRAMES;
    parameters->initial_padding = SOUND_PRE_SKIP;
    parameters->seek_preroll = OPUS_PRE_ROLL;
    ffmpeg_set_extradata(parameters, head, size);
}

static bool open_aac(struct sound_track *track, AVCodecParameters *parameters, struct error *error)
{
    const AVCodec *encoder = ff.avcodec_find_encoder_by_name("aac");
    if (!encoder)
        return fail(error, "this FFmpeg has no AAC encoder: set source = none under [audio]");
    AVCodecContext *aac = track->aac = or_abort(ff.avcodec_alloc_context3(encoder));
    AVFrame *frame = track->frame = or_abort(ff.av_frame_alloc());
    frame->format = aac->sample_fmt = AV_SAMPLE_FMT_FLTP;
    frame->ch_layout = aac->ch_layout = layout_of(track->channels);
    aac->sample_rate = SOUND_RATE;
    aac->time_base = (AVRational){1, SOUND_RATE};
    aac->bit_rate = (int64_t)AAC_BITRATE * track->channels;
    aac->flags |= AV_CODEC_FLAG_GLOBAL_HEADER;
    // The default search costs several times as much, and the other two are for low bitrates.
    if (!FFMPEG_CALL(error, av_set_options_string, aac->priv_data,
                     "aac_coder=fast,aac_pns=0,aac_is=0", "=", ",") ||
        !FFMPEG_CALL(error, avcodec_open2, aac, encoder, NULL))
        return false;
    frame->nb_samples = aac->frame_size;
    return FFMPEG_CALL(error, av_frame_get_buffer, frame, 0) &&
           FFMPEG_CALL(error, avcodec_parameters_from_context, parameters, aac);
}

bool sound_track_init(struct sound_track *track, bool aac, int64_t origin,
                      AVCodecParameters *parameters, struct error *error)
{
    track->packet = or_abort(ff.av_packet_alloc());
    if (!aac)
        describe_opus(parameters, track->channels);
    else if (!open_aac(track, parameters, error))
        return false;
    // An encoder's output lags its input. Starting the input that much later puts the first packet
    // at 0, and not every container has times before that.
    track->next = origin + parameters->initial_padding * SECOND / SOUND_RATE;
    return true;
}

void sound_track_finish(struct sound_track *track)
{
    ff.avcodec_free_context(&track->aac);
    ff.av_frame_free(&track->frame);
    ff.av_packet_free(&track->packet);
}

// NULL drains the encoder.
static bool encode_aac(struct sound_track *track, const AVFrame *frame, struct error *error)
{
    bool written = FFMPEG_CALL(error, avcodec_send_frame, track->aac, frame);
    while (written && ff.avcodec_receive_packet(track->aac, track->packet) == 0)
        written = track->write(track->data, track->packet, error);
    return written;
}

static bool append_aac(struct sound_track *track, const float *samples, struct error *error)
{
    AVFrame *frame = track->frame;
    for (int left = SOUND_FRAMES; left > 0;) {
        int filled = (int)(track->frames % frame->nb_samples);
        int count = min_int(left, frame->nb_samples - filled);
        if (!FFMPEG_CALL(error, av_frame_make_writable, frame))
            return false;
        for (int i = 0; i < count; i++) {
            for (int channel = 0; channel < track->channels; channel++)
                ((float *)frame->data[channel])[filled + i] = *samples++;
        }
        frame->pts = track->frames - filled + track->aac->initial_padding;
        track->frames += count;
        left -= count;
        if (filled + count == frame->nb_samples && !encode_aac(track, frame, error))
            return false;
    }
    return true;
}

static bool append(struct sound_track *track, const struct sound_packet *sound, struct error *error)
{
    track->next += PACKET_TIME;
    if (track->aac)
        return append_aac(track, sound->samples, error);
    AVPacket *packet = track->packet;
    packet->data = (uint8_t *)sound->opus;
    packet->size = (int)sound->opus_size;
    packet->pts = packet->dts = track->frames;
    packet->duration = SOUND_FRAMES;
    packet->flags = AV_PKT_FLAG_KEY;
    track->frames += SOUND_FRAMES;
    return track->write(track->data, packet, error);
}

// To the nearest whole packet, which is the most by which the track is ever off.
static bool fill_until(struct sound_track *track, int64_t time, struct error *error)
{
    while (time - track->next > PACKET_TIME / 2) {
        struct sound_packet silence = silence_at(track->next, track->channels);
        if (!append(track, &silence, error))
            return false;
    }
    return true;
}

bool sound_track_add(struct sound_track *track, const struct sound_packet *packet,
                     struct error *error)
{
    track->heard = packet->time;
    if (track->next - packet->time > PACKET_TIME / 2)
        return true; // silence has taken its place
    return fill_until(track, packet->time, error) && append(track, packet, error);
}

bool sound_track_advance(struct sound_track *track, int64_t now, struct error *error)
{
    bool is_missing = !track->heard || now - track->heard > PATIENCE;
    return !is_missing || fill_until(track, now - USUAL_DELAY, error);
}

bool sound_track_end(struct sound_track *track, int64_t end, struct error *error)
{
    return fill_until(track, end, error) && (!track->aac || encode_aac(track, NULL, error));
}
