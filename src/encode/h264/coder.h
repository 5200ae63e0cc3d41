// Runs the H.264 kernels on slots in CUDA memory, at the quantiser that it is told. It works on the
// output stream, and the context is current for every call.
//
// A frame is analysed, perhaps estimated, tried once or more, and accepted.
#pragma once

#include "cuda/context.h"
#include "encode/encoder.h"
#include "encode/h264/args.h"

struct h264_coder;

// For 8-bit 4:2:0 slots.
struct h264_coder *h264_coder_create(const struct encoder_options *options, struct error *error);
void h264_coder_destroy(struct h264_coder *coder);

// Starts to look for the best predictions, for a quantiser near `qp`: of the job's keyframe, or of
// what it says has changed.
bool h264_coder_analyse(struct h264_coder *coder, const struct encode_job *job, int qp,
                        struct error *error);

// About how many bits the frame would take at each quantiser.
bool h264_coder_estimate(struct h264_coder *coder, const int qps[ESTIMATED_QPS],
                         double bits[ESTIMATED_QPS], struct error *error);

bool h264_coder_try(struct h264_coder *coder, int qp, struct packet *packet, struct error *error);

// The last try goes into the stream. The GPU goes on to make it a reference, without the slot.
bool h264_coder_accept(struct h264_coder *coder, struct error *error);

// What a decoder will make of the last frame accepted, in whole macroblocks. It is there once the
// output stream has caught up.
struct slot h264_coder_decoded(const struct h264_coder *coder);

// As in struct encoder_type.
bool h264_coder_invalidate(struct h264_coder *coder, uint64_t first);
