// H.264 on AMD and Intel GPUs, through libavcodec's h264_vaapi.
#include <math.h>

#include "base/log.h"
#include "encode/vaapi_rate.h"
#include "encode/vaapi_surfaces.h"

enum {
    // As near to endless as Intel's driver, which counts in 16 bits, safely goes.
    GOP = INT16_MAX,
    // It also keeps 16 bits of 100 times the frame rate, and 12 of the fraction's denominator.
    DRIVER_FPS_MAX = 655,
    FPS_TERM_MAX = 4095,
    // Mesa computes with 64 times the buffer's fill, in 32 bits.
    BUFFER_MAX = 1 << 26,
    LEAKED_SURFACES = 3,
    LEAK_MAX = 256 << 20,
};

// Older Mesa writes its own parameter sets and leaves the colour tags out, so they are put in
// afterwards, for every driver alike: BT.709, limited range, chroma in the centre.
#define TAGGER                                                                           \
    "h264_metadata=colour_primaries=1:transfer_characteristics=1:matrix_coefficients=1:" \
    "video_full_range_flag=0:chroma_sample_loc_type=1"

struct vaapi {
    struct encoder base;
    struct slot_format format;
    struct vaapi_device device;
    const struct vaapi_mode *mode;
    struct vaapi_surfaces surfaces;
    struct vaapi_rate rate;
    AVCodecContext *codec;
    int device_holders; // before the codec was opened
    AVBSFContext *tagger;
    AVPacket *packet;
    int64_t frames;
};

// FFmpeg 7.1 never frees the reference pictures of a codec that it closes, and nothing but the end
// of the process does. These are the bytes of GPU memory lost that way.
static _Atomic size_t leaked;

static void close_codec(struct vaapi *vaapi)
{
    if (!vaapi->codec)
        return;
    ff.avcodec_free_context(&vaapi->codec);
    if (ff.av_buffer_get_ref_count(vaapi->device.context) > vaapi->device_holders)
        leaked += LEAKED_SURFACES * layout_size(&vaapi->surfaces.slots->layout);
}

static bool set_option(AVCodecContext *codec, const char *name, const char *value,
                       struct error *error)
{
    return FFMPEG_CALL(error, av_opt_set, codec->priv_data, name, value, 0);
}

static void set_rate(AVCodecContext *codec, const struct vaapi_settings *settings)
{
    codec->framerate = ff.av_d2q(fmin(settings->fps, DRIVER_FPS_MAX), FPS_TERM_MAX);
    codec->time_base = av_inv_q(codec->framerate);
    if (settings->qp) {
        codec->global_quality = settings->qp;
        return;
    }
    codec->rc_max_rate = settings->bitrate;
    codec->bit_rate = llround(BITRATE_AIM * settings->bitrate);
    // A tenth of a second, and one frame at least.
    codec->rc_buffer_size = min_int(settings->bitrate / fmin(settings->fps, 10), BUFFER_MAX);
    codec->qmin = VAAPI_BEST_QP;
    codec->qmax = QP_WORST;
}

// Its first frame will be a keyframe.
static bool open_codec(struct vaapi *vaapi, struct error *error)
{
    close_codec(vaapi);
    vaapi->device_holders = ff.av_buffer_get_ref_count(vaapi->device.context);
    AVCodecContext *codec = vaapi->codec =
        or_abort(ff.avcodec_alloc_context3(ff.avcodec_find_encoder_by_name("h264_vaapi")));
    codec->hw_frames_ctx = or_abort(ff.av_buffer_ref(vaapi->surfaces.context));
    codec->pix_fmt = AV_PIX_FMT_VAAPI;
    codec->width = vaapi->format.width;
    codec->height = vaapi->format.height;
    codec->sample_aspect_ratio = (AVRational){1, 1};
    codec->gop_size = GOP;
    codec->max_b_frames = 0;
    set_rate(codec, &vaapi->rate.settings);

    const struct vaapi_mode *mode = vaapi->mode;
    return set_option(codec, "async_depth", "1", error) && set_option(codec, "sei", "0", error) &&
           set_option(codec, "profile", mode->profile, error) &&
           set_option(codec, "low_power", mode->low_power ? "1" : "0", error) &&
           set_option(codec, "rc_mode", mode->controls_rate ? "VBR" : "CQP", error) &&
           FFMPEG_CALL(error, avcodec_open2, codec, NULL, NULL);
}

static bool open_tagger(struct vaapi *vaapi, struct error *error)
{
    if (!FFMPEG_CALL(error, av_bsf_list_parse_str, TAGGER, &vaapi->tagger))
        return false;
    vaapi->tagger->par_in->codec_id = AV_CODEC_ID_H264;
    return FFMPEG_CALL(error, av_bsf_init, vaapi->tagger);
}

static bool encode_surface(struct vaapi *vaapi, AVFrame *surface, bool keyframe,
                           struct error *error)
{
    AVPacket *packet = vaapi->packet;
    ff.av_packet_unref(packet);
    surface->pts = vaapi->frames++;
    surface->pict_type = keyframe ? AV_PICTURE_TYPE_I : AV_PICTURE_TYPE_NONE;
    if (!FFMPEG_CALL(error, avcodec_send_frame, vaapi->codec, surface) ||
        !FFMPEG_CALL(error, avcodec_receive_packet, vaapi->codec, packet))
        return false;
    if (packet->size == 0)
        return fail(error, "the driver made an empty frame");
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
    if (!takes_size(vaapi->mode, vaapi->format, error))
        return false;
    vaapi_rate_init(&vaapi->rate, options, vaapi->mode->controls_rate);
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

static void destroy(struct encoder *encoder)
{
    struct vaapi *vaapi = (struct vaapi *)encoder;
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

static struct encoder *create(const struct encoder_options *options, struct error *error)
{
    struct vaapi *vaapi = NEW(struct vaapi);
    vaapi->base.type = &vaapi_encoder;
    vaapi->format = options->slots->layout.format;
    if (vaapi_device_init(&vaapi->device, options->render_node, error)) {
        vaapi->packet = or_abort(ff.av_packet_alloc());
        if (open_tagger(vaapi, error) && choose_mode(vaapi, options, error))
            return &vaapi->base;
    }
    destroy(&vaapi->base);
    return NULL;
}

static bool encode(struct encoder *encoder, const struct encode_job *job, struct packet *packet,
                   struct error *error)
{
    struct vaapi *vaapi = (struct vaapi *)encoder;
    if (leaked > LEAK_MAX)
        return fail(error, "this FFmpeg leaks GPU memory at each change of size or rate, and only "
                           "a new engine gets it back: use another version than 7.1");
    if (vaapi_rate_update(&vaapi->rate, job) && !open_codec(vaapi, error))
        return false;
    AVFrame *surface = vaapi_surfaces_read(&vaapi->surfaces, job->slot, error);
    if (!surface || !encode_surface(vaapi, surface, job->keyframe, error))
        return false;
    *packet = (struct packet){
        .data = vaapi->packet->data,
        .size = vaapi->packet->size,
        .keyframe = vaapi->packet->flags & AV_PKT_FLAG_KEY,
        .sharp =
            vaapi->rate.settings.qp == VAAPI_BEST_QP || (vaapi->rate.settings.qp && job->sharpen),
    };
    vaapi_rate_count(&vaapi->rate, packet);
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
