// Where the codecs end. Level 6.2 allows the same area and rates in H.264, HEVC and AV1.
#pragma once

#include "base/error.h"
#include "picture/video_format.h"

bool levels_allow_size(const struct video_format *format, struct error *error);

// The bitrate and `fps` are only ceilings, so they are not refused but cut down to these: some
// encoders will not start with more.
int levels_bitrate(int bitrate);
double levels_fps(const struct slot_format *picture, double fps);

// The most frames that a decoder may be asked to keep.
int levels_references(enum codec codec, const struct slot_format *picture);
