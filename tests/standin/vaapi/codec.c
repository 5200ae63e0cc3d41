// The pictures. Like Mesa 22, it writes parameter sets with no colour tags, and as radeonsi it
// leaves padding in HEVC's pictures. Like every driver, it spreads the bitrate of H.264 over the
// frame rate that it was told, whatever the real one. The other codecs go to coder.c, which ignores
// the bitrate.
#include "driver.h"

#include <stdlib.h>
#include <string.h>
#include <x264.h>

// Finer than any picture needs, so that only the client's limits hold the size down.
#define QUALITY 1

struct codec {
    struct coder_format format;
    x264_t *x264;
    struct coder *coder;
};

static x264_t *open_x264(const struct coder_format *format, const struct rate *rate)
{
    x264_param_t param;
    x264_param_default_preset(&param, "ultrafast", "zerolatency");
    param.i_log_level = X264_LOG_ERROR;
    param.i_threads = 1;
    param.i_csp = X264_CSP_NV12;
    param.i_width = format->width;
    param.i_height = format->height;
    param.i_slice_count = format->slices;
    param.i_fps_num = rate->fps_num;
    param.i_fps_den = rate->fps_den;
    param.i_keyint_max = X264_KEYINT_MAX_INFINITE;
    if (rate->bitrate) {
        param.rc.i_rc_method = X264_RC_CRF;
        param.rc.f_rf_constant = QUALITY;
        param.rc.i_qp_min = rate->qp;
        param.rc.i_vbv_max_bitrate = rate->bitrate / 1000;
        param.rc.i_vbv_buffer_size = rate->buffer_bits / 1000;
    } else {
        param.rc.i_rc_method = X264_RC_CQP;
        param.rc.i_qp_constant = rate->qp;
        param.rc.f_ip_factor = 1;
    }
    x264_t *codec = x264_encoder_open(&param);
    REQUIRE(codec, "x264 refuses these settings");
    return codec;
}

struct codec *codec_create(const struct parameters *parameters, const struct surface *surface,
                           bool pads_hevc)
{
    struct codec *codec = calloc(1, sizeof *codec);
    REQUIRE(codec, "out of memory");
    struct coder_format *format = &codec->format;
    *format = parameters->format;
    format->slices = parameters->slices;
    if (format->codec == CODER_H264) {
        codec->x264 = open_x264(format, &parameters->rate);
        return codec;
    }
    format->depth = surface->kind->depth;
    bool padded = pads_hevc && format->codec == CODER_HEVC;
    format->width = padded ? (surface->width + 63) & -64 : surface->width;
    format->height = padded ? whole_blocks(surface->height) : surface->height;
    format->primaries = format->transfer = format->matrix = CODER_UNTAGGED;
    codec->coder = coder_create(format);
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

static void append(struct buffer *coded, const uint8_t *bytes, size_t size)
{
    REQUIRE(coded->segment.size + size <= coded->size, "the coded buffer is too small");
    memcpy(coded->data + coded->segment.size, bytes, size);
    coded->segment.size += size;
}

static void encode_with_coder(struct codec *codec, const struct surface *surface, bool keyframe,
                              struct buffer *coded)
{
    // Where Y, Cb and Cr lie in a pixel of XYUV and of Y410.
    static const int shifts[2][3] = {{16, 8, 0}, {10, 0, 20}};
    struct coder_channel channels[3];
    coder_planar_channels(&codec->format, surface->pitches[0], surface->offsets[1], channels);
    for (int i = 0; codec->format.full_chroma && i < 3; i++)
        channels[i] =
            (struct coder_channel){0, surface->pitches[0], 4, shifts[codec->format.depth > 8][i]};
    size_t size;
    const uint8_t *packet = coder_encode(codec->coder, surface->memory, channels, keyframe, &size);
    append(coded, packet, size);
}

static void encode_with_x264(x264_t *codec, const struct surface *surface, bool keyframe,
                             struct buffer *coded)
{
    static int64_t count;
    x264_picture_t in, out;
    x264_picture_init(&in);
    in.i_pts = count++;
    in.i_type = keyframe ? X264_TYPE_IDR : X264_TYPE_P;
    in.img = (x264_image_t){
        .i_csp = X264_CSP_NV12,
        .i_plane = 2,
        .i_stride = {surface->pitches[0], surface->pitches[1]},
        .plane = {surface->memory + surface->offsets[0], surface->memory + surface->offsets[1]},
    };
    x264_nal_t *units;
    int unit_count;
    REQUIRE(x264_encoder_encode(codec, &units, &unit_count, &in, &out) > 0, "x264 made no packet");
    for (const x264_nal_t *unit = units; unit < units + unit_count; unit++)
        if (unit->i_type != NAL_SEI)
            append(coded, unit->p_payload, unit->i_payload);
}

void codec_encode(struct codec *codec, const struct surface *surface, bool keyframe,
                  struct buffer *coded)
{
    coded->segment = (VACodedBufferSegment){.buf = coded->data};
    surface_access(surface, true);
    if (codec->coder)
        encode_with_coder(codec, surface, keyframe, coded);
    else
        encode_with_x264(codec->x264, surface, keyframe, coded);
    surface_access(surface, false);
}
