// The pictures, encoded by x264. Like Mesa 22, it writes parameter sets with no colour tags. Like
// every driver, it spreads the bitrate over the frame rate that it was told, whatever the real one.
#include "driver.h"

#include <string.h>
#include <x264.h>

// Finer than any picture needs, so that only the client's limits hold the size down.
#define QUALITY 1

x264_t *codec_create(int width, int height, const struct rate *rate)
{
    x264_param_t param;
    x264_param_default_preset(&param, "ultrafast", "zerolatency");
    param.i_log_level = X264_LOG_ERROR;
    param.i_threads = 1;
    param.i_csp = X264_CSP_NV12;
    param.i_width = width;
    param.i_height = height;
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

void codec_destroy(x264_t *codec)
{
    x264_encoder_close(codec);
}

void codec_encode(x264_t *codec, const struct surface *surface, bool keyframe, struct buffer *coded)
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
    surface_access(surface, true);
    REQUIRE(x264_encoder_encode(codec, &units, &unit_count, &in, &out) > 0, "x264 made no packet");
    surface_access(surface, false);

    size_t size = 0;
    for (const x264_nal_t *unit = units; unit < units + unit_count; unit++) {
        if (unit->i_type == NAL_SEI)
            continue;
        REQUIRE(size + unit->i_payload <= coded->size, "the coded buffer is too small");
        memcpy(coded->data + size, unit->p_payload, unit->i_payload);
        size += unit->i_payload;
    }
    coded->segment = (VACodedBufferSegment){.size = size, .buf = coded->data};
}
