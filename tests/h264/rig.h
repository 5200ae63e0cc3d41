// The H.264 kernels with a slot to feed them, on whichever libcuda loads. A failure ends the
// program.
#pragma once

#include "encode/h264/coder.h"

struct h264_setup {
    int32_t width, height, slices, references, matrix, full_range;
};

struct h264_rig {
    struct cuda *cuda;
    struct slot slot;
    struct encoder_options options;
    struct h264_coder *coder;
};

void h264_rig_init(struct h264_rig *rig, const struct h264_setup *setup);
void h264_rig_finish(struct h264_rig *rig);

// Pictures are NV12 with no padding. Both wait for the copy.
void h264_rig_load(struct h264_rig *rig, const uint8_t *picture);
void h264_rig_read_decoded(struct h264_rig *rig, uint8_t *picture);

struct packet h264_rig_encode(struct h264_rig *rig, const struct encode_job *job, int qp);
