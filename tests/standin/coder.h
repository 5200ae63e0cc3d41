// What the NVENC and VAAPI stand-ins make all but 8-bit 4:2:0 H.264 with: x264, x265 or libaom, at
// one quantiser that is good enough to judge colours by.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum coder_codec {
    CODER_H264,
    CODER_HEVC,
    CODER_AV1
};

enum {
    CODER_UNTAGGED = 2 // as primaries, transfer or matrix
};

struct coder_format {
    enum coder_codec codec;
    int depth;
    bool full_chroma;
    int width, height;
    int primaries, transfer, matrix;
    bool full_range;
    int slices; // for H.264 alone: with several, x265 holds a frame back
};

// Where the samples of Y, Cb or Cr lie in the input: each in a little-endian word of `step` bytes,
// which starts `offset` bytes into the picture for the first.
struct coder_channel {
    size_t offset, pitch;
    int step, shift;
};

// NVENC's four layouts, and VAAPI's NV12 and P010.
void coder_planar_channels(const struct coder_format *format, size_t pitch, size_t plane_size,
                           struct coder_channel channels[3]);

struct coder *coder_create(const struct coder_format *format);
void coder_destroy(struct coder *coder);

// A keyframe has its parameter sets in front. The bytes are valid until the next call.
const uint8_t *coder_encode(struct coder *coder, const uint8_t *picture,
                            const struct coder_channel channels[3], bool keyframe, size_t *size);
