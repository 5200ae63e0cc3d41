// The numbers with which a stream says what a slot's colours mean. H.264, HEVC, AV1, NVENC and
// FFmpeg all take them from ITU-T H.273. The range is always limited.
#pragma once

#include "picture/slot.h"

struct colour_tags {
    int primaries, transfer, matrix;
};

static inline struct colour_tags colour_tags_of(enum colour_matrix matrix)
{
    return matrix == MATRIX_BT2020 ? (struct colour_tags){9, 16, 9} : (struct colour_tags){1, 1, 1};
}

// In the VUI of H.264 and HEVC.
enum {
    VUI_VIDEO_FORMAT_UNSPECIFIED = 5,
    VUI_CHROMA_CENTRE = 1 // each sample of 4:2:0 is the mean of its four pixels
};
