#include "doctor/decoder.h"

#if HAVE_FFMPEG
#include "ffmpeg/ffmpeg.h"

struct decoder {
    AVCodecContext *context;
    AVPacket *packet;
    AVFrame *frame;
};

struct decoder *decoder_create(struct error *error)
{
    if (!ffmpeg_load(error))
        return NULL;
    const AVCodec *codec = ff.avcodec_find_decoder(AV_CODEC_ID_H264);
    if (!codec) {
        error_set(error, "this libavcodec has no H.264 decoder");
        return NULL;
    }
    struct decoder *decoder = NEW(struct decoder);
    *decoder = (struct decoder){or_abort(ff.avcodec_alloc_context3(codec)),
                                or_abort(ff.av_packet_alloc()), or_abort(ff.av_frame_alloc())};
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
    if (frame->format != AV_PIX_FMT_YUV420P || frame->colorspace != AVCOL_SPC_BT709 ||
        frame->color_range != AVCOL_RANGE_MPEG)
        return fail(error, "the stream is not tagged as 4:2:0 BT.709 with limited range");
    *picture = (struct yuv_picture){frame->width, frame->height, .chroma_step = 1};
    for (int i = 0; i < 3; i++) {
        picture->planes[i] = frame->data[i];
        picture->strides[i] = frame->linesize[i];
    }
    return true;
}
#else
struct decoder *decoder_create(struct error *error)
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
    return decoder_create(error) != NULL;
}
#endif
