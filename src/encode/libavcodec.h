// What VAAPI and the software encoders ask of libavcodec alike.
#pragma once

#include "encode/libavcodec_rate.h"
#include "ffmpeg/ffmpeg.h"

// An unopened context with the size, the colour tags and the rate, and no B-frames. A quantiser
// is on H.264's scale in `settings`, and on the codec's own in the context.
AVCodecContext *libavcodec_context(const AVCodec *encoder, const struct video_format *format,
                                   const struct rate_settings *settings);

// Sets one of the encoder's own options.
bool libavcodec_set(AVCodecContext *context, const char *name, const char *value,
                    struct error *error);

// A frame of the picture's size, with no memory.
AVFrame *libavcodec_frame(enum AVPixelFormat pixels, const struct slot_format *picture);

// Fails unless the packet comes at once.
bool libavcodec_encode(AVCodecContext *context, AVFrame *frame, bool keyframe, AVPacket *packet,
                       struct error *error);
