#include "engine/decoder.h"

#if HAVE_FFMPEG
#include "encode/colour_tags.h"
#include "ffmpeg/ffmpeg.h"

struct decoder {
    AVCodecContext *context;
    AVPacket *packet;
    AVFrame *frame;
    struct slot_format format;
};

struct decoder *decoder_create(const struct video_format *format, struct error *error)
{
    if (!ffmpeg_load(error))
        return NULL;
    const enum AVCodecID ids[CODEC_COUNT] = {AV_CODEC_ID_H264, AV_CODEC_ID_HEVC, AV_CODEC_ID_AV1};
    const AVCodec *codec = ff.avcodec_find_decoder(ids[format->codec]);
    if (!codec) {
        error_set(error, "this libavcodec has no %s decoder", codec_title(format->codec));
        return NULL;
    }
    struct decoder *decoder = NEW(struct decoder);
    *decoder =
        (struct decoder){or_abort(ff.avcodec_alloc_context3(codec)), or_abort(ff.av_packet_alloc()),
                         or_abort(ff.av_frame_alloc()), format->picture};
    if (FFMPEG_CALL(error, avcodec_open2, decoder->context, codec, NULL))
        return decoder;
    decoder_destroy(decoder);
    return NULL;
}

void decoder_destroy(struct decoder *decoder)
{
    if (!decoder)
        return;
    ff.av_frame_free(&decoder->frame);
    ff.av_packet_free(&decoder->packet);
    ff.avcodec_free_context(&decoder->context);
    free(decoder);
}

static bool has_format(const AVFrame *frame, const struct slot_format *format)
{
    const AVPixFmtDescriptor *pixels = ff.av_pix_fmt_desc_get(frame->format);
    int shift = !format->full_chroma;
    return pixels->nb_components == 3 && pixels->comp[0].depth == format->depth &&
           pixels->log2_chroma_w == shift && pixels->log2_chroma_h == shift;
}

bool decoder_tags_match(const struct decoder *decoder)
{
    const struct slot_format *format = &decoder->format;
    return (int)decoder->frame->colorspace == colour_tags_of(format->matrix).matrix &&
           decoder->frame->color_range ==
               (format->full_range ? AVCOL_RANGE_JPEG : AVCOL_RANGE_MPEG);
}

bool decoder_decode(struct decoder *decoder, const struct packet *packet,
                    struct yuv_picture *picture, struct error *error)
{
    const AVFrame *frame = decoder->frame;
    ff.av_packet_unref(decoder->packet);
    if (!FFMPEG_CALL(error, av_new_packet, decoder->packet, (int)packet->size))
        return false;
    memcpy(decoder->packet->data, packet->data, packet->size);
    if (!FFMPEG_CALL(error, avcodec_send_packet, decoder->context, decoder->packet) ||
        !FFMPEG_CALL(error, avcodec_receive_frame, decoder->context, decoder->frame))
        return fail(error, "the packet does not decode to a picture (%s)", error->text);
    if (!has_format(frame, &decoder->format))
        return fail(error, "the stream has another depth or chroma");
    *picture = (struct yuv_picture){frame->width, frame->height, .chroma_step = 1};
    for (int i = 0; i < 3; i++) {
        picture->planes[i] = frame->data[i];
        picture->strides[i] = frame->linesize[i];
    }
    return true;
}
#else
struct decoder *decoder_create(UNUSED const struct video_format *format, struct error *error)
{
    error_set(error, "this punktd was built with FFMPEG=0");
    return NULL;
}

void decoder_destroy(UNUSED struct decoder *decoder)
{
}

bool decoder_decode(UNUSED struct decoder *decoder, UNUSED const struct packet *packet,
                    UNUSED struct yuv_picture *picture, struct error *error)
{
    return decoder_create(NULL, error) != NULL;
}

bool decoder_tags_match(UNUSED const struct decoder *decoder)
{
    return false;
}
#endif
