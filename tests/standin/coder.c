#include "coder.h"

#include <aom/aomcx.h>
#include <stdlib.h>
#include <string.h>
#include <x264.h>
#include <x265.h>

#include "strict.h"

enum {
    QP = 12,
    AOM_QUANTISER = 4,
    FPS = 30,
    ENDLESS = 1 << 30
};

struct coder {
    struct coder_format format;
    int64_t count;
    uint8_t *planes[3]; // samples at the bottom of one or two bytes
    int pitches[3];

    x264_t *x264;
    const x265_api *x265_api;
    x265_param *x265_params;
    x265_encoder *x265;
    aom_codec_ctx_t aom;
};

static int sample_bytes(const struct coder_format *format)
{
    return format->depth > 8 ? 2 : 1;
}

void coder_planar_channels(const struct coder_format *format, size_t pitch, size_t plane_size,
                           struct coder_channel channels[3])
{
    int bytes = sample_bytes(format), shift = 8 * bytes - format->depth;
    for (int i = 0; i < 3; i++) {
        channels[i] = (struct coder_channel){i * plane_size, pitch, bytes, shift};
        if (i > 0 && !format->full_chroma)
            channels[i] =
                (struct coder_channel){plane_size + (i - 1) * bytes, pitch, 2 * bytes, shift};
    }
}

static int x264_colour_space(const struct coder_format *format)
{
    return format->full_chroma ? X264_CSP_I444 : X264_CSP_I420;
}

static void open_x264(struct coder *coder)
{
    const struct coder_format *format = &coder->format;
    x264_param_t params;
    x264_param_default_preset(&params, "ultrafast", "zerolatency");
    params.i_log_level = X264_LOG_ERROR;
    params.i_csp = x264_colour_space(format);
    params.i_bitdepth = format->depth;
    params.i_width = format->width;
    params.i_height = format->height;
    params.i_threads = 1;
    params.i_slice_count = format->slices;
    params.i_keyint_max = ENDLESS;
    params.rc.i_rc_method = X264_RC_CQP;
    params.rc.i_qp_constant = QP + 6 * (format->depth - 8);
    params.vui.i_colorprim = format->primaries;
    params.vui.i_transfer = format->transfer;
    params.vui.i_colmatrix = format->matrix;
    params.vui.b_fullrange = format->full_range;
    coder->x264 = x264_encoder_open(&params);
    REQUIRE(coder->x264, "x264 refuses these settings");
}

static const uint8_t *encode_x264(struct coder *coder, bool keyframe, size_t *size)
{
    x264_picture_t in, out;
    x264_picture_init(&in);
    in.i_pts = coder->count;
    in.i_type = keyframe ? X264_TYPE_IDR : X264_TYPE_P;
    in.img.i_csp =
        x264_colour_space(&coder->format) | (coder->format.depth > 8 ? X264_CSP_HIGH_DEPTH : 0);
    in.img.i_plane = 3;
    memcpy(in.img.plane, coder->planes, sizeof coder->planes);
    memcpy(in.img.i_stride, coder->pitches, sizeof coder->pitches);
    x264_nal_t *units;
    int count, length = x264_encoder_encode(coder->x264, &units, &count, &in, &out);
    REQUIRE(length > 0, "x264 made no packet");
    *size = length;
    return units->p_payload;
}

static void open_x265(struct coder *coder)
{
    const struct coder_format *format = &coder->format;
    const x265_api *api = coder->x265_api = x265_api_get(format->depth);
    REQUIRE(api, "x265 lacks %d bits", format->depth);
    x265_param *params = coder->x265_params = api->param_alloc();
    api->param_default_preset(params, "ultrafast", "zerolatency");
    params->logLevel = X265_LOG_ERROR;
    params->internalCsp = format->full_chroma ? X265_CSP_I444 : X265_CSP_I420;
    params->sourceWidth = format->width;
    params->sourceHeight = format->height;
    params->fpsNum = FPS;
    params->fpsDenom = 1;
    params->keyframeMax = ENDLESS;
    params->bOpenGOP = params->bEmitInfoSEI = 0;
    params->bRepeatHeaders = 1;
    params->rc.rateControlMode = X265_RC_CQP;
    params->rc.qp = QP;
    params->vui.bEnableVideoSignalTypePresentFlag = 1;
    params->vui.bEnableColorDescriptionPresentFlag = 1;
    params->vui.bEnableVideoFullRangeFlag = format->full_range;
    params->vui.colorPrimaries = format->primaries;
    params->vui.transferCharacteristics = format->transfer;
    params->vui.matrixCoeffs = format->matrix;
    coder->x265 = api->encoder_open(params);
    REQUIRE(coder->x265, "x265 refuses these settings");
}

static const uint8_t *encode_x265(struct coder *coder, bool keyframe, size_t *size)
{
    x265_picture in;
    coder->x265_api->picture_init(coder->x265_params, &in);
    in.pts = coder->count;
    in.sliceType = keyframe ? X265_TYPE_IDR : X265_TYPE_AUTO;
    memcpy(in.planes, coder->planes, sizeof coder->planes);
    memcpy(in.stride, coder->pitches, sizeof coder->pitches);
    x265_nal *units;
    uint32_t count = 0;
    REQUIRE(coder->x265_api->encoder_encode(coder->x265, &units, &count, &in, NULL) > 0,
            "x265 made no packet");
    for (*size = 0; count > 0; count--)
        *size += units[count - 1].sizeBytes;
    return units->payload;
}

static void open_aom(struct coder *coder)
{
    const struct coder_format *format = &coder->format;
    aom_codec_enc_cfg_t config;
    aom_codec_enc_config_default(aom_codec_av1_cx(), &config, AOM_USAGE_REALTIME);
    config.g_w = format->width;
    config.g_h = format->height;
    config.g_bit_depth = config.g_input_bit_depth = format->depth;
    config.kf_mode = AOM_KF_DISABLED;
    config.rc_min_quantizer = config.rc_max_quantizer = AOM_QUANTISER;
    REQUIRE(!format->full_chroma &&
                aom_codec_enc_init(&coder->aom, aom_codec_av1_cx(), &config,
                                   format->depth > 8 ? AOM_CODEC_USE_HIGHBITDEPTH : 0) == 0,
            "libaom refuses these settings");
    aom_codec_control(&coder->aom, AOME_SET_CPUUSED, 8);
    aom_codec_control(&coder->aom, AV1E_SET_COLOR_PRIMARIES, format->primaries);
    aom_codec_control(&coder->aom, AV1E_SET_TRANSFER_CHARACTERISTICS, format->transfer);
    aom_codec_control(&coder->aom, AV1E_SET_MATRIX_COEFFICIENTS, format->matrix);
    aom_codec_control(&coder->aom, AV1E_SET_COLOR_RANGE, (int)format->full_range);
}

static const uint8_t *encode_aom(struct coder *coder, bool keyframe, size_t *size)
{
    const struct coder_format *format = &coder->format;
    aom_image_t in;
    aom_img_wrap(&in, format->depth > 8 ? AOM_IMG_FMT_I42016 : AOM_IMG_FMT_I420, format->width,
                 format->height, 1, coder->planes[0]);
    memcpy(in.planes, coder->planes, sizeof coder->planes);
    memcpy(in.stride, coder->pitches, sizeof coder->pitches);
    aom_codec_encode(&coder->aom, &in, coder->count, 1, keyframe ? AOM_EFLAG_FORCE_KF : 0);
    aom_codec_iter_t position = NULL;
    const aom_codec_cx_pkt_t *packet = aom_codec_get_cx_data(&coder->aom, &position);
    REQUIRE(packet, "libaom made no packet");
    *size = packet->data.frame.sz;
    return packet->data.frame.buf;
}

static const struct {
    void (*open)(struct coder *coder);
    const uint8_t *(*encode)(struct coder *coder, bool keyframe, size_t *size);
} libraries[] = {{open_x264, encode_x264}, {open_x265, encode_x265}, {open_aom, encode_aom}};

struct coder *coder_create(const struct coder_format *format)
{
    struct coder *coder = calloc(1, sizeof *coder);
    REQUIRE(coder, "out of memory");
    coder->format = *format;
    for (int i = 0; i < 3; i++) {
        coder->pitches[i] =
            (format->width >> (i > 0 && !format->full_chroma)) * sample_bytes(format);
        coder->planes[i] = calloc(format->height + 1, coder->pitches[i]);
        REQUIRE(coder->planes[i], "out of memory");
    }
    libraries[format->codec].open(coder);
    return coder;
}

void coder_destroy(struct coder *coder)
{
    if (coder->x264) {
        x264_encoder_close(coder->x264);
    } else if (coder->x265) {
        coder->x265_api->encoder_close(coder->x265);
        coder->x265_api->param_free(coder->x265_params);
    } else {
        aom_codec_destroy(&coder->aom);
    }
    for (int i = 0; i < 3; i++)
        free(coder->planes[i]);
    free(coder);
}

static void read_channel(struct coder *coder, int plane, const uint8_t *picture,
                         struct coder_channel channel)
{
    const struct coder_format *format = &coder->format;
    size_t shift = plane > 0 && !format->full_chroma, bytes = sample_bytes(format);
    size_t word_bytes = (channel.shift + format->depth + 7) / 8;
    for (size_t y = 0; y < (size_t)format->height >> shift; y++) {
        for (size_t x = 0; x < (size_t)format->width >> shift; x++) {
            uint32_t word = 0;
            memcpy(&word, picture + channel.offset + y * channel.pitch + x * channel.step,
                   word_bytes);
            word = word >> channel.shift & ((1 << format->depth) - 1);
            memcpy(coder->planes[plane] + y * coder->pitches[plane] + x * bytes, &word, bytes);
        }
    }
}

const uint8_t *coder_encode(struct coder *coder, const uint8_t *picture,
                            const struct coder_channel channels[3], bool keyframe, size_t *size)
{
    for (int plane = 0; plane < 3; plane++)
        read_channel(coder, plane, picture, channels[plane]);
    const uint8_t *packet = libraries[coder->format.codec].encode(coder, keyframe, size);
    coder->count++;
    return packet;
}
