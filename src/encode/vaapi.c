// Encoder `vaapi`: AMD and Intel GPUs, through libavcodec.
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"
#include "encode/colour_tags.h"
#include "encode/vaapi_surfaces.h"

enum {
    // As near to endless as Intel's driver, which counts in 16 bits, safely goes.
    GOP = INT16_MAX,
};

struct vaapi {
    struct video_format format;
    int slices;
    struct vaapi_device device;
    const struct vaapi_mode *mode;
    struct vaapi_surfaces surfaces;
    struct libavcodec_rate rate;
    AVCodecContext *codec;
    AVBSFContext *tagger;
    AVPacket *packet;
    int64_t frames;
};

#if LIBAVCODEC_VERSION_MAJOR == 61 && LIBAVCODEC_VERSION_MINOR == 19
// FFmpeg 7.1 never frees the last pictures of a codec that it closes, and with them their GPU
// memory and the device. No call reaches them, so these are the first fields of its private
// structs.
struct private_picture {
    void *va, *codec;
    struct private_picture *next;
    int64_t orders_and_times[4];
    int force_idr;
    void *opaque;
    AVBufferRef *opaque_ref;
    int type, depth, issued, complete;
    AVFrame *input, *reconstructed;
};

struct private_codec {
    void *class_log_and_operations[3];
    int intervals_and_sizes[6];
    AVBufferRef *device_ref;
    AVHWDeviceContext *device;
    AVBufferRef *inputs_ref;
    AVHWFramesContext *inputs;
    AVBufferRef *reconstructed_ref;
    AVHWFramesContext *reconstructed;
    struct private_picture *pictures;
};

static void close_codec(struct vaapi *vaapi)
{
    const struct private_codec *codec = vaapi->codec ? vaapi->codec->priv_data : NULL;
    // An open codec that is laid out as above has our frames in their place.
    if (!codec || (void *)codec->inputs != vaapi->surfaces.context->data || !codec->pictures) {
        ff.avcodec_free_context(&vaapi->codec);
        return;
    }
    struct private_picture *picture = codec->pictures;
    AVBufferRef *pool = or_abort(ff.av_buffer_ref(codec->reconstructed_ref));
    ff.avcodec_free_context(&vaapi->codec);
    // Where the fault has been mended, nothing else holds the pictures' pool now.
    bool leaked = ff.av_buffer_get_ref_count(pool) > 1;
    for (struct private_picture *next; leaked && picture; picture = next) {
        next = picture->next;
        ff.av_frame_free(&picture->input);
        ff.av_frame_free(&picture->reconstructed);
        ff.av_freep(&picture->codec);
        ff.av_freep(&picture->va);
        ff.av_freep(&picture);
    }
    ff.av_buffer_unref(&pool);
}
#else
static void close_codec(struct vaapi *vaapi)
{
    ff.avcodec_free_context(&vaapi->codec);
}
#endif

// Its first frame will be a keyframe.
static bool open_codec(struct vaapi *vaapi, struct error *error)
{
    close_codec(vaapi);
    AVCodecContext *codec = vaapi->codec =
        libavcodec_context(vaapi->device.encoder, &vaapi->format, &vaapi->rate.settings);
    codec->hw_frames_ctx = or_abort(ff.av_buffer_ref(vaapi->surfaces.context));
    codec->pix_fmt = AV_PIX_FMT_VAAPI;
    codec->gop_size = GOP;

    const struct vaapi_mode *mode = vaapi->mode;
    codec->slices = min_int(vaapi->slices, mode->max_slices);
    return libavcodec_set(codec, "async_depth", "1", error) &&
           (vaapi->format.codec == CODEC_AV1 || libavcodec_set(codec, "sei", "0", error)) &&
           libavcodec_set(codec, "profile", mode->profile, error) &&
           libavcodec_set(codec, "low_power", mode->low_power ? "1" : "0", error) &&
           libavcodec_set(codec, "rc_mode", mode->controls_rate ? "VBR" : "CQP", error) &&
           FFMPEG_CALL(error, avcodec_open2, codec, NULL, NULL);
}

// radeonsi pads HEVC to whole blocks of 64x16, and Mesa 22 crops only part of that off again.
static void append_crop(const struct vaapi *vaapi, char *filter, size_t size)
{
    const AVPacket *keyframe = vaapi->packet;
    const struct slot_format *picture = &vaapi->format.picture;
    AVCodecParserContext *parser = ff.av_parser_init(AV_CODEC_ID_HEVC);
    if (!parser)
        return;
    parser->flags |= PARSER_FLAG_COMPLETE_FRAMES;
    AVCodecContext *scratch = or_abort(ff.avcodec_alloc_context3(vaapi->device.encoder));
    ff.av_parser_parse2(parser, scratch, &(uint8_t *){NULL}, &(int){0}, keyframe->data,
                        keyframe->size, 0, 0, 0);
    if (parser->width > picture->width || parser->height > picture->height)
        text_append(filter, size, ":crop_left=0:crop_top=0:crop_right=%d:crop_bottom=%d",
                    parser->coded_width - picture->width, parser->coded_height - picture->height);
    ff.av_parser_close(parser);
    ff.avcodec_free_context(&scratch);
}

// Older Mesa writes its own parameter sets and leaves the colour tags out, so they are put in
// afterwards, for every driver alike. The packet holds a keyframe as the driver made it.
static bool open_tagger(struct vaapi *vaapi, struct error *error)
{
    const struct video_format *format = &vaapi->format;
    struct colour_tags tags = colour_tags_of(format->picture.matrix);
    bool av1 = format->codec == CODEC_AV1;
    char filter[256];
    snprintf(filter, sizeof filter,
             "%s_metadata=%s=%d:transfer_characteristics=%d:matrix_coefficients=%d:%s=%d",
             codec_name(format->codec), av1 ? "color_primaries" : "colour_primaries",
             tags.primaries, tags.transfer, tags.matrix,
             av1 ? "color_range" : "video_full_range_flag", format->picture.full_range);
    if (!av1 && !format->picture.full_chroma)
        text_append(filter, sizeof filter, ":chroma_sample_loc_type=%d", VUI_CHROMA_CENTRE);
    if (format->codec == CODEC_HEVC)
        append_crop(vaapi, filter, sizeof filter);
    if (!FFMPEG_CALL(error, av_bsf_list_parse_str, filter, &vaapi->tagger))
        return false;
    vaapi->tagger->par_in->codec_id = vaapi->device.encoder->id;
    return FFMPEG_CALL(error, av_bsf_init, vaapi->tagger);
}

static bool encode_surface(struct vaapi *vaapi, AVFrame *surface, bool keyframe,
                           struct error *error)
{
    surface->pts = vaapi->frames++;
    return libavcodec_encode(vaapi->codec, surface, keyframe, vaapi->packet, error);
}

static bool tag_keyframe(struct vaapi *vaapi, struct error *error)
{
    AVPacket *packet = vaapi->packet;
    return !(packet->flags & AV_PKT_FLAG_KEY) ||
           (FFMPEG_CALL(error, av_bsf_send_packet, vaapi->tagger, packet) &&
            FFMPEG_CALL(error, av_bsf_receive_packet, vaapi->tagger, packet));
}

static bool takes_size(const struct vaapi_mode *mode, struct slot_format format,
                       struct error *error)
{
    int width = align_up(format.width, TILE), height = align_up(format.height, TILE);
    if (width < mode->min_width || height < mode->min_height)
        return fail(error, "%dx%d is too small: set [video] size to %dx%d or more", format.width,
                    format.height, mode->min_width, mode->min_height);
    if (width > mode->max_width || height > mode->max_height)
        return fail(error, "%dx%d is too large: set [video] size to %dx%d or less", format.width,
                    format.height, mode->max_width, mode->max_height);
    return true;
}

// A mode counts once a frame has gone through it: Intel's driver offers low-power rate control
// even where the firmware for it is missing. What the surface holds does not matter.
static bool try_mode(struct vaapi *vaapi, const struct encoder_options *options,
                     struct error *error)
{
    if (!takes_size(vaapi->mode, vaapi->format.picture, error))
        return false;
    libavcodec_rate_init(&vaapi->rate, options, vaapi->mode->controls_rate);
    vaapi_surfaces_finish(&vaapi->surfaces);
    if (vaapi_surfaces_init(&vaapi->surfaces, &vaapi->device, options->slots, options->slot_count,
                            error) &&
        open_codec(vaapi, error) && encode_surface(vaapi, vaapi->surfaces.frames[0], true, error))
        return true;
    close_codec(vaapi);
    return fail(error, "%s: update the VA driver and the GPU's firmware", error->text);
}

// The error is the best mode's.
static bool choose_mode(struct vaapi *vaapi, const struct encoder_options *options,
                        struct error *error)
{
    const struct vaapi_device *device = &vaapi->device;
    for (int i = 0; i < device->mode_count; i++) {
        struct error reason;
        vaapi->mode = &device->modes[i];
        bool works = try_mode(vaapi, options, &reason);
        log_debug("vaapi: %s, %s power, %s: %s", device->name,
                  vaapi->mode->low_power ? "low" : "normal",
                  vaapi->mode->controls_rate ? "VBR" : "CQP", works ? "works" : reason.text);
        if (works)
            return true;
        if (i == 0)
            error_set(error, "%s: %s", device->name, reason.text);
    }
    return false;
}

static void destroy(void *encoder)
{
    struct vaapi *vaapi = encoder;
    // Without a device, FFmpeg may not even be loaded.
    if (vaapi->device.context) {
        ff.av_packet_free(&vaapi->packet);
        ff.av_bsf_free(&vaapi->tagger);
        close_codec(vaapi);
        vaapi_surfaces_finish(&vaapi->surfaces);
        vaapi_device_finish(&vaapi->device);
    }
    free(vaapi);
}

static void *create(const struct encoder_options *options, struct error *error)
{
    struct vaapi *vaapi = NEW(struct vaapi);
    vaapi->format =
        (struct video_format){.codec = options->codec, .picture = options->slots->layout.format};
    vaapi->slices = options->slices;
    if (vaapi_surfaces_can_read(options->slots, error) &&
        vaapi_device_init(&vaapi->device, options->render_node, options_codec_format(options),
                          error)) {
        vaapi->packet = or_abort(ff.av_packet_alloc());
        if (choose_mode(vaapi, options, error) && open_tagger(vaapi, error))
            return vaapi;
    }
    destroy(vaapi);
    return NULL;
}

static bool encode(void *encoder, const struct encode_job *job, struct packet *packet,
                   struct error *error)
{
    struct vaapi *vaapi = encoder;
    if (libavcodec_rate_update(&vaapi->rate, job) && !open_codec(vaapi, error))
        return false;
    AVFrame *surface = vaapi_surfaces_read(&vaapi->surfaces, job, error);
    if (!surface || !encode_surface(vaapi, surface, job->keyframe, error) ||
        !tag_keyframe(vaapi, error))
        return false;
    *packet = (struct packet){
        .data = vaapi->packet->data,
        .size = vaapi->packet->size,
        .keyframe = vaapi->packet->flags & AV_PKT_FLAG_KEY,
    };
    libavcodec_rate_count(&vaapi->rate, job, packet);
    return true;
}

const struct encoder_type vaapi_encoder = {
    .name = "vaapi",
    .reads = SLOT_DMABUF | SLOT_HOST,
    .find_render_node = vaapi_find_render_node,
    .create = create,
    .destroy = destroy,
    .encode = encode,
};
