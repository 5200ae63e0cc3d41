#include "daemon/output/container/video_track.h"

#include "encode/colour_tags.h"

static const enum AVCodecID codec_ids[CODEC_COUNT] = {[CODEC_H264] = AV_CODEC_ID_H264,
                                                      [CODEC_HEVC] = AV_CODEC_ID_HEVC,
                                                      [CODEC_AV1] = AV_CODEC_ID_AV1};

// Gives the packet its parameter sets as AV_PKT_DATA_NEW_EXTRADATA.
static bool find_parameter_sets(AVPacket *keyframe, enum codec codec, struct error *error)
{
    AVBSFContext *filter = NULL;
    if (!FFMPEG_CALL(error, av_bsf_list_parse_str, "extract_extradata", &filter))
        return false;
    filter->par_in->codec_id = codec_ids[codec];
    bool found = FFMPEG_CALL(error, av_bsf_init, filter) &&
                 FFMPEG_CALL(error, av_bsf_send_packet, filter, keyframe) &&
                 FFMPEG_CALL(error, av_bsf_receive_packet, filter, keyframe);
    ff.av_bsf_free(&filter);
    return found;
}

bool video_track_copy(AVPacket *copy, const struct video_packet *packet, bool announce,
                      struct error *error)
{
    ff.av_packet_unref(copy);
    if (!FFMPEG_CALL(error, av_new_packet, copy, (int)packet->size))
        return false;
    memcpy(copy->data, packet->data, packet->size);
    copy->flags = packet->keyframe ? AV_PKT_FLAG_KEY : 0;
    return !(announce && packet->keyframe) ||
           find_parameter_sets(copy, packet->format.codec, error);
}

static void describe_picture(AVCodecParameters *parameters, const struct slot_format *picture)
{
    static const enum AVPixelFormat formats[2][2] = {{AV_PIX_FMT_YUV420P, AV_PIX_FMT_YUV420P10},
                                                     {AV_PIX_FMT_YUV444P, AV_PIX_FMT_YUV444P10}};
    struct colour_tags tags = colour_tags_of(picture->matrix);
    parameters->width = picture->width;
    parameters->height = picture->height;
    parameters->format = formats[picture->full_chroma][picture->depth > 8];
    parameters->field_order = AV_FIELD_PROGRESSIVE;
    parameters->color_range = AVCOL_RANGE_MPEG;
    parameters->color_primaries = tags.primaries;
    parameters->color_trc = tags.transfer;
    parameters->color_space = tags.matrix;
    if (!picture->full_chroma)
        parameters->chroma_location = AVCHROMA_LOC_CENTER;
}

// They are valid as long as `scratch` is.
static const uint8_t *sets_of(const struct video_packet *keyframe, AVPacket *scratch, size_t *size,
                              struct error *error)
{
    if (!video_track_copy(scratch, keyframe, true, error))
        return NULL;
    const uint8_t *sets = ff.av_packet_get_side_data(scratch, AV_PKT_DATA_NEW_EXTRADATA, size);
    if (!sets)
        error_set(error, "the encoder's keyframe has no parameter sets");
    return sets;
}

bool video_track_has_same_sets(const AVStream *stream, const struct video_packet *keyframe)
{
    AVPacket *packet = or_abort(ff.av_packet_alloc());
    size_t size = 0;
    const uint8_t *sets = sets_of(keyframe, packet, &size, &(struct error){0});
    bool same = sets && size == (size_t)stream->codecpar->extradata_size &&
                memcmp(sets, stream->codecpar->extradata, size) == 0;
    ff.av_packet_free(&packet);
    return same;
}

bool video_track_describe(AVStream *stream, const struct video_packet *keyframe,
                          const struct sink_settings *settings, struct error *error)
{
    AVCodecParameters *parameters = stream->codecpar;
    parameters->codec_type = AVMEDIA_TYPE_VIDEO;
    parameters->codec_id = codec_ids[keyframe->format.codec];
    describe_picture(parameters, &keyframe->format.picture);
    if (keyframe->format.codec == CODEC_HEVC && strcmp(settings->container->muxer, "mp4") == 0)
        parameters->codec_tag = MKTAG('h', 'v', 'c', '1'); // Apple's players refuse hev1
    // At a constant rate, a frame has to last a whole number of ticks.
    stream->time_base =
        (AVRational){1, settings->container->constant_rate ? settings->fps.numerator : 90000};
    stream->avg_frame_rate = (AVRational){settings->fps.numerator, settings->fps.denominator};

    AVPacket *packet = or_abort(ff.av_packet_alloc());
    size_t size = 0;
    const uint8_t *sets = sets_of(keyframe, packet, &size, error);
    if (sets)
        ffmpeg_set_extradata(parameters, sets, size);
    ff.av_packet_free(&packet);
    return sets != NULL;
}
