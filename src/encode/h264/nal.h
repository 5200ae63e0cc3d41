// The CPU's share of an H.264 stream: parameter sets, start codes and escapes.
#pragma once

#include "encode/encoder.h"

// Table A-1, MinCR: at the levels that are used, a frame must take half of its 12 bits a pixel.
enum {
    H264_PIXEL_BITS_MAX = 6
};

// Starts zeroed. Free `bytes`.
struct annex_b {
    uint8_t *bytes;
    size_t size, capacity;
};

// Appends a NAL unit, with its start code and escapes. All return false when memory runs out.
bool annex_b_add(struct annex_b *stream, const uint8_t *unit, size_t size);
bool annex_b_add_parameter_sets(struct annex_b *stream, const struct encoder_options *options,
                                int references);
// After a picture's last slice: pads it if CABAC has put more bins into its bytes than it may.
bool annex_b_pad(struct annex_b *stream, size_t slice_bytes, size_t bins, size_t macroblocks);
