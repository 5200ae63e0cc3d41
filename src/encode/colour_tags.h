// The numbers with which a stream says what a slot's colours mean. H.264, HEVC, AV1, NVENC and
// FFmpeg all take them from ITU-T H.273. The range is a flag of its own, the format's
// `full_range`.
#pragma once

#include "picture/slot.h"

struct colour_tags {
    int primaries, transfer, matrix;
};

static inline struct colour_tags colour_tags_of(enum colour_matrix matrix)
{
    static const struct colour_tags tags[] = {
        [MATRIX_BT709] = {.primaries = 1, .transfer = 1, .matrix = 1},
        [MATRIX_BT2020] = {.primaries = 9, .transfer = 16, .matrix = 9},
        [MATRIX_BT601] = {.primaries = 1, .transfer = 1, .matrix = 6},
    };
    return tags[matrix];
}

// In the VUI of H.264 and HEVC.
enum {
    VUI_VIDEO_FORMAT_UNSPECIFIED = 5,
    VUI_CHROMA_CENTRE = 1 // each sample of 4:2:0 is the mean of its four pixels
};
