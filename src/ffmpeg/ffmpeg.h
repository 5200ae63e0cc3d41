// FFmpeg's libraries, loaded once they are needed. A distribution's build brings some hundred
// others with it, which would slow every command and swell every process.
#pragma once

#include <libavcodec/avcodec.h>
#include <libavcodec/bsf.h>
#include <libavformat/avformat.h>
#include <libavutil/hwcontext.h>
#include <libavutil/opt.h>
#include <libavutil/pixdesc.h>

#include "base/error.h"

// clang-format off
#define CONTAINER_SYMBOLS(X) \
    X(av_malloc) X(av_mallocz) X(av_rescale_q) X(av_frame_get_buffer) \
    X(av_frame_make_writable) X(av_packet_get_side_data) X(av_packet_rescale_ts) \
    X(avcodec_parameters_from_context) X(av_set_options_string) \
    X(avio_alloc_context) X(avio_context_free) X(avio_open2) X(avio_closep) X(avio_flush) \
    X(avformat_alloc_output_context2) X(avformat_free_context) X(avformat_new_stream) \
    X(avformat_write_header) X(av_write_frame) X(av_interleaved_write_frame) X(av_write_trailer)

#define FFMPEG_SYMBOLS(X) \
    X(av_log_set_callback) X(av_strerror) X(av_d2q) X(av_opt_set) X(av_freep) \
    X(av_dict_set) X(av_dict_free) X(av_buffer_allocz) X(av_buffer_ref) X(av_buffer_unref) \
    X(av_buffer_get_ref_count) X(av_frame_alloc) X(av_frame_free) \
    X(av_packet_alloc) X(av_packet_free) X(av_packet_unref) \
    X(av_hwdevice_ctx_create) X(av_hwdevice_get_hwframe_constraints) \
    X(av_hwframe_constraints_free) X(av_hwframe_ctx_alloc) X(av_hwframe_ctx_init) \
    X(av_hwframe_get_buffer) X(av_hwframe_map) X(av_hwframe_transfer_data) \
    X(avcodec_find_encoder_by_name) X(avcodec_alloc_context3) X(avcodec_open2) \
    X(avcodec_free_context) X(avcodec_send_frame) X(avcodec_receive_packet) \
    X(avcodec_find_decoder) X(avcodec_send_packet) X(avcodec_receive_frame) X(av_new_packet) \
    X(av_bsf_list_parse_str) X(av_bsf_init) X(av_bsf_free) \
    X(av_bsf_send_packet) X(av_bsf_receive_packet) \
    X(av_parser_init) X(av_parser_parse2) X(av_parser_close) \
    X(av_buffer_create) X(av_get_pix_fmt) X(av_pix_fmt_desc_get) X(av_version_info)
// clang-format on

extern struct ffmpeg {
#define X(name) __typeof__(name) *(name);
    FFMPEG_SYMBOLS(X)
    CONTAINER_SYMBOLS(X)
#undef X
} ff;

// Fills in FFMPEG_SYMBOLS, and turns FFmpeg's and libva's messages into debug lines. Any thread may
// call these two, and often.
bool ffmpeg_load(struct error *error);
// The same, and CONTAINER_SYMBOLS too.
bool ffmpeg_load_containers(struct error *error);

// From now on, the messages of this thread's calls give away no secret of `url`, which is lent
// until the thread ends.
void ffmpeg_guard_url(const char *url);

// Calls a function that returns an AVERROR. The error quotes the first complaint that it logged.
#define FFMPEG_CALL(error, name, ...) \
    (ffmpeg_forget_complaint(), ffmpeg_check(ff.name(__VA_ARGS__), #name, error))
void ffmpeg_forget_complaint(void);
bool ffmpeg_check(int result, const char *call, struct error *error);

// Fails if the last call logged a complaint, even though it returned no error.
bool ffmpeg_check_silence(struct error *error);

// Gives the parameters a copy of the bytes.
void ffmpeg_set_extradata(AVCodecParameters *parameters, const uint8_t *bytes, size_t size);
