// Runs the H.264 kernels on slots in CUDA memory, at the quantiser that it is told. It works on the
// output stream, and the context is current for every call.
#pragma once

#include "cuda/context.h"
#include "encode/encoder.h"

struct h264_coder;

// For 8-bit 4:2:0 slots.
struct h264_coder *h264_coder_create(const struct encoder_options *options, struct error *error);
void h264_coder_destroy(struct h264_coder *coder);

// Codes the job's keyframe, or what it says has changed. That may be done again, with another
// quantiser, until it is accepted.
bool h264_coder_try(struct h264_coder *coder, const struct encode_job *job, int qp,
                    struct packet *packet, struct error *error);

// As in struct encoder_type.
bool h264_coder_invalidate(struct h264_coder *coder, uint64_t first);

// The last try goes into the stream. Returns what a decoder will make of it, in whole macroblocks;
// that lasts until the next is accepted.
struct slot h264_coder_accept(struct h264_coder *coder);
