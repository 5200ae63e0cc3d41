#include "encode/libavcodec.h"

#include <math.h>

#include "encode/colour_tags.h"

enum {
    // Intel's driver keeps 16 bits of 100 times the frame rate, and 12 of its denominator.
    FPS_TOP = 655,
    FPS_TERM_MAX = 4095,
    // Mesa computes with 64 times the buffer's fill, in 32 bits.
    BUFFER_MAX = 1 << 26,
    // AV1's quantiser indices with the steps of QP_BEST and QP_WORST.
    AV1_BEST_INDEX = 33,
    AV1_WORST_INDEX = 255,
};

static int quantiser_of(enum codec codec, int qp)
{
    if (codec != CODEC_AV1)
        return qp;
    return AV1_BEST_INDEX +
           (qp - QP_BEST) * (AV1_WORST_INDEX - AV1_BEST_INDEX) / (QP_WORST - QP_BEST);
}

static void set_rate(AVCodecContext *context, enum codec codec,
                     const struct rate_settings *settings)
{
    context->framerate = ff.av_d2q(fmin(settings->fps, FPS_TOP), FPS_TERM_MAX);
    context->time_base = av_inv_q(context->framerate);
    if (settings->qp) {
        context->global_quality = quantiser_of(codec, settings->qp);
        return;
    }
    context->rc_max_rate = settings->bitrate;
    context->bit_rate = llround(BITRATE_AIM * settings->bitrate);
    // A tenth of a second, and one frame at least.
    context->rc_buffer_size = min_int(settings->bitrate / fmin(settings->fps, 10), BUFFER_MAX);
    context->qmin = quantiser_of(codec, QP_BEST);
    context->qmax = quantiser_of(codec, QP_WORST);
}

AVCodecContext *libavcodec_context(const AVCodec *encoder, const struct video_format *format,
                                   const struct rate_settings *settings)
{
    AVCodecContext *context = or_abort(ff.avcodec_alloc_context3(encoder));
    context->width = format->picture.width;
    context->height = format->picture.height;
    context->sample_aspect_ratio = (AVRational){1, 1};
    context->max_b_frames = 0;
    set_rate(context, format->codec, settings);

    struct colour_tags tags = colour_tags_of(format->picture.matrix);
    context->color_primaries = tags.primaries;
    context->color_trc = tags.transfer;
    context->colorspace = tags.matrix;
    context->color_range = format->picture.full_range ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG;
    if (!format->picture.full_chroma)
        context->chroma_sample_location = AVCHROMA_LOC_CENTER;
    return context;
}

bool libavcodec_set(AVCodecContext *context, const char *name, const char *value,
                    struct error *error)
{
    return FFMPEG_CALL(error, av_opt_set, context->priv_data, name, value, 0);
}

AVFrame *libavcodec_frame(enum AVPixelFormat pixels, const struct slot_format *picture)
{
    AVFrame *frame = or_abort(ff.av_frame_alloc());
    frame->format = pixels;
    frame->width = picture->width;
    frame->height = picture->height;
    return frame;
}

bool libavcodec_encode(AVCodecContext *context, AVFrame *frame, bool keyframe, AVPacket *packet,
                       struct error *error)
{
    ff.av_packet_unref(packet);
    frame->pict_type = keyframe ? AV_PICTURE_TYPE_I : AV_PICTURE_TYPE_NONE;
    return FFMPEG_CALL(error, avcodec_send_frame, context, frame) &&
           FFMPEG_CALL(error, avcodec_receive_packet, context, packet) &&
           (packet->size > 0 || fail(error, "the driver made an empty frame"));
}
