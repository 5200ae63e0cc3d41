// The name by which WebCodecs knows a stream, as in "avc1.64002A". A browser picks its decoder by
// that, so it is read from the stream's own headers.
#pragma once

#include "picture/video_format.h"

struct codec_string {
    char text[48];
};

// Of a keyframe with its parameter sets. What is cut short or missing reads as zeros.
struct codec_string codec_string(const struct video_format *format, const uint8_t *keyframe,
                                 size_t size);
