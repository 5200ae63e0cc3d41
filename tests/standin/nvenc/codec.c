// NVENC's settings and pictures, carried out by x264. All but 8-bit 4:2:0 H.264 go to coder.c,
// which ignores the bitrate, and has no older reference to fall back on.
#include "nvenc.h"

#include <math.h>
#include <string.h>
#include <x264.h>

// The quantiser is good enough to judge colours by, and rises to its worst as the stream runs this
// many seconds ahead of its bitrate. x264's own VBV with sliced threads now and then skips a slice.
#define BEST_QP 12
#define WORST_QP 51
#define WORST_DEBT 0.5
#define REFERENCES_MAX 16

struct codec {
    struct coding coding;
    struct coder *coder;
    x264_t *x264;
    x264_param_t param;
    uint8_t parameter_sets[NV_MAX_SEQ_HDR_LEN];
    size_t parameter_sets_size;
    bool sets_at_start;
    bool keyframe_due;
    double bitrate, fps;
    int best_qp;
    double debt;                         // in seconds of the bitrate
    int64_t count;                       // of pictures
    uint64_t timestamps[REFERENCES_MAX]; // of the last ones, by their count
};

static void set_colours(x264_param_t *param, const NV_ENC_CONFIG_H264_VUI_PARAMETERS *vui)
{
    if (vui->chromaSampleLocationFlag)
        param->vui.i_chroma_loc = vui->chromaSampleLocationTop;
    if (!vui->videoSignalTypePresentFlag)
        return;
    param->vui.i_vidformat = vui->videoFormat;
    param->vui.b_fullrange = vui->videoFullRangeFlag;
    if (!vui->colourDescriptionPresentFlag)
        return;
    param->vui.i_colorprim = vui->colourPrimaries;
    param->vui.i_transfer = vui->transferCharacteristics;
    param->vui.i_colmatrix = vui->colourMatrix;
}

static void keep_parameter_sets(struct codec *codec)
{
    x264_nal_t *units;
    int count;
    REQUIRE(x264_encoder_headers(codec->x264, &units, &count) > 0, "x264 made no headers");
    for (int i = 0; i < count; i++) {
        if (units[i].i_type == NAL_SEI)
            continue;
        memcpy(codec->parameter_sets + codec->parameter_sets_size, units[i].p_payload,
               units[i].i_payload);
        codec->parameter_sets_size += units[i].i_payload;
    }
}

static void open_x264(struct codec *codec, const NV_ENC_INITIALIZE_PARAMS *params)
{
    const NV_ENC_CONFIG_H264 *h264 = &params->encodeConfig->encodeCodecConfig.h264Config;
    uint32_t period = h264->idrPeriod ? h264->idrPeriod : params->encodeConfig->gopLength;
    codec->sets_at_start = !h264->disableSPSPPS;

    x264_param_t *param = &codec->param;
    x264_param_default_preset(param, "ultrafast", "zerolatency");
    param->i_log_level = X264_LOG_ERROR;
    param->i_csp = X264_CSP_NV12;
    param->i_width = params->encodeWidth;
    param->i_height = params->encodeHeight;
    param->i_fps_num = params->frameRateNum;
    param->i_fps_den = params->frameRateDen;
    param->i_keyint_max = period < X264_KEYINT_MAX_INFINITE ? period : X264_KEYINT_MAX_INFINITE;
    if (codec->coding.format.slices > 1) {
        param->i_threads = 1;
        param->i_slice_count = codec->coding.format.slices;
    }
    param->i_dpb_size = h264->maxNumRefFrames;
    param->b_repeat_headers = 0;
    param->rc.i_rc_method = X264_RC_CRF; // the mode that leaves a picture's own quantiser alone
    set_colours(param, &h264->h264VUIParameters);

    codec->x264 = x264_encoder_open(param);
    REQUIRE(codec->x264, "x264 refuses these settings");
    keep_parameter_sets(codec);
}

struct codec *codec_create(const NV_ENC_INITIALIZE_PARAMS *params, const struct coding *coding)
{
    const struct coder_format *format = &coding->format;
    struct codec *codec = calloc(1, sizeof *codec);
    REQUIRE(codec, "out of memory");
    codec->coding = *coding;
    if (format->codec == CODER_H264 && format->depth == 8 && !format->full_chroma)
        open_x264(codec, params);
    else
        codec->coder = coder_create(format);
    codec_set_rate(codec, params);
    return codec;
}

void codec_destroy(struct codec *codec)
{
    if (codec->coder)
        coder_destroy(codec->coder);
    else
        x264_encoder_close(codec->x264);
    free(codec);
}

void codec_set_rate(struct codec *codec, const NV_ENC_INITIALIZE_PARAMS *params)
{
    const NV_ENC_RC_PARAMS *rate = &params->encodeConfig->rcParams;
    codec->bitrate = rate->averageBitRate;
    codec->best_qp = rate->enableMinQP ? (int)rate->minQP.qpInterP : BEST_QP;
    codec->fps = (double)params->frameRateNum / params->frameRateDen;
}

void codec_force_keyframe(struct codec *codec)
{
    codec->keyframe_due = true;
}

void codec_invalidate(struct codec *codec, uint64_t timestamp)
{
    int64_t count = codec->count - 1;
    while (count >= 0 && codec->timestamps[count % REFERENCES_MAX] != timestamp)
        count--;
    REQUIRE(count >= 0, "no recent picture has this timestamp");
    if (codec->coder)
        codec->keyframe_due = true;
    else
        x264_encoder_invalidate_reference(codec->x264, count);
}

static int wanted_type(const struct codec *codec, uint32_t flags)
{
    if (codec->keyframe_due || flags & NV_ENC_PIC_FLAG_FORCEIDR)
        return X264_TYPE_IDR;
    return flags & NV_ENC_PIC_FLAG_FORCEINTRA ? X264_TYPE_I : X264_TYPE_AUTO;
}

static NV_ENC_PIC_TYPE nvenc_type(int type)
{
    if (type == X264_TYPE_IDR)
        return NV_ENC_PIC_TYPE_IDR;
    return type == X264_TYPE_I ? NV_ENC_PIC_TYPE_I : NV_ENC_PIC_TYPE_P;
}

static bool has_parameter_sets(const struct codec *codec, const struct picture *picture)
{
    return picture->flags & NV_ENC_PIC_FLAG_OUTPUT_SPSPPS ||
           (codec->sets_at_start && codec->count == 0) ||
           (codec->coding.repeats_sets && picture->type == NV_ENC_PIC_TYPE_IDR);
}

// These two return the packet, less the parameter sets that the codec keeps.
static const uint8_t *encode_with_coder(struct codec *codec, struct picture *picture, size_t *size)
{
    const struct coder_format *format = &codec->coding.format;
    bool keyframe = codec->count == 0 || wanted_type(codec, picture->flags) == X264_TYPE_IDR;
    picture->type = keyframe ? NV_ENC_PIC_TYPE_IDR : NV_ENC_PIC_TYPE_P;
    REQUIRE(!keyframe || codec->count == 0 || has_parameter_sets(codec, picture),
            "a keyframe without parameter sets cannot be joined");
    size_t pitch = row_bytes(format, format->width);
    struct coder_channel channels[3];
    coder_planar_channels(format, pitch, pitch * format->height, channels);
    return coder_encode(codec->coder, picture->pixels, channels, keyframe, size);
}

static const uint8_t *encode_with_x264(struct codec *codec, struct picture *picture, size_t *size)
{
    int width = codec->param.i_width, height = codec->param.i_height;
    x264_picture_t in, out;
    x264_picture_init(&in);
    in.i_pts = codec->count;
    in.i_type = wanted_type(codec, picture->flags);
    picture->qp += (int)((WORST_QP - picture->qp) * fmin(codec->debt / WORST_DEBT, 1));
    in.i_qpplus1 = 1 + picture->qp;
    in.img = (x264_image_t){
        .i_csp = X264_CSP_NV12,
        .i_plane = 2,
        .i_stride = {width, width},
        .plane = {picture->pixels, picture->pixels + (size_t)width * height},
    };
    x264_nal_t *units;
    int count;
    int length = x264_encoder_encode(codec->x264, &units, &count, &in, &out);
    REQUIRE(length > 0, "x264 made no packet");
    picture->type = nvenc_type(out.i_type);
    *size = length;
    return units->p_payload;
}

void codec_encode(struct codec *codec, struct picture *picture)
{
    picture->qp = codec->best_qp;
    size_t size;
    const uint8_t *packet =
        (codec->coder ? encode_with_coder : encode_with_x264)(codec, picture, &size);
    size_t sets_size = has_parameter_sets(codec, picture) ? codec->parameter_sets_size : 0;
    free(picture->packet);
    picture->packet_size = sets_size + size;
    picture->packet = malloc(picture->packet_size);
    REQUIRE(picture->packet, "out of memory");
    memcpy(picture->packet, codec->parameter_sets, sets_size);
    memcpy(picture->packet + sets_size, packet, size);

    codec->timestamps[codec->count++ % REFERENCES_MAX] = picture->timestamp;
    codec->keyframe_due = false;
    codec->debt = fmax(codec->debt + 8.0 * (double)size / codec->bitrate - 1 / codec->fps, 0);
}
