// The numbers with which H.264 tags a slot's colours.
#pragma once

enum {
    H264_VIDEO_FORMAT_UNSPECIFIED = 5,
    H264_BT709 = 1,        // as primaries, transfer and matrix alike
    H264_CHROMA_CENTRE = 1 // each chroma sample is the mean of its four pixels
};
