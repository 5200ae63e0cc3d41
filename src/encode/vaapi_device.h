// Render nodes, and the ways in which their VA drivers encode.
#pragma once

#include "encode/libavcodec.h"

struct vaapi_mode {
    bool low_power;      // the entry point
    bool controls_rate;  // else the driver has only a fixed quantiser
    const char *profile; // by FFmpeg's name
    int min_width, min_height, max_width, max_height;
    int max_slices; // that libavcodec may be asked for; 0 where a picture cannot be divided
};

struct vaapi_device {
    AVBufferRef *context;
    const AVCodec *encoder;
    enum AVPixelFormat pixels;  // of its surfaces
    char name[192];             // the node and its driver, for people
    struct vaapi_mode modes[4]; // the best first
    int mode_count;
};

// Fails unless the node has an encoder for this format. Call finish either way.
bool vaapi_device_init(struct vaapi_device *device, const char *path,
                       struct codec_format codec_format, struct error *error);
void vaapi_device_finish(struct vaapi_device *device);

bool vaapi_find_render_node(const struct gpu_choice *gpu, struct codec_format codec_format,
                            char *path, size_t size, struct error *error);
