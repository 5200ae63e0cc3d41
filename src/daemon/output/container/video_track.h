// Describes the video to a container.
#pragma once

#include "daemon/output/sink.h"
#include "ffmpeg/ffmpeg.h"

// Fills in the stream from its first keyframe.
bool video_track_describe(AVStream *stream, const struct video_packet *keyframe,
                          const struct sink_settings *settings, struct error *error);

// Whether the keyframe's parameter sets are those that the stream was described with.
bool video_track_has_same_sets(const AVStream *stream, const struct video_packet *keyframe);

// Copies a packet's bytes and flags. A keyframe also gets its parameter sets as side data, if
// `announce` is set.
bool video_track_copy(AVPacket *copy, const struct video_packet *packet, bool announce,
                      struct error *error);
