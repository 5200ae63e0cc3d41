// Decides an encoder's rate settings. libavcodec takes them only when it opens, so each change
// costs a keyframe, and a viewer's bitrate changes ten times a second. So only a large step is
// followed at once. All else waits for a keyframe that comes anyway, or until the packets show that
// the encoder overspends or starves the picture.
#pragma once

#include "encode/quantiser.h"

// A finer quantiser gains nothing that can be seen, and would spend bits on a still picture.
enum {
    QP_BEST = 18
};

struct rate_settings {
    int bitrate;
    double fps; // a driver that controls the rate gives each frame bitrate / fps
    int qp;     // for one that does not; else 0
};

struct libavcodec_rate {
    struct rate_settings settings;
    double top_fps;
    int64_t keyframe_bits; // of the last one
    int sharpenings_left;  // unless one of them finds something to add
    // The rest leaves keyframes out, or each would cause the next.
    int64_t last_bits[2];
    int64_t bits; // of the period that is being measured
    int frames;
    int starved_periods; // in a row, before it
};

void libavcodec_rate_init(struct libavcodec_rate *rate, const struct encoder_options *options,
                          bool driver_controls);

// Before each frame. Returns true when it has changed the settings.
bool libavcodec_rate_update(struct libavcodec_rate *rate, const struct encode_job *job);

// After each frame. Sets the packet's `sharp`.
void libavcodec_rate_count(struct libavcodec_rate *rate, const struct encode_job *job,
                           struct packet *packet);
