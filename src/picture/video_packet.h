// One encoded frame, as subscribers get it. It is valid during the call.
#pragma once

#include "picture/video_format.h"

// When a frame passed each stage. All 0 for one that repeats the retained picture.
struct frame_times {
    int64_t drawn, arrived, painted, taken, encoded;
};

struct video_packet {
    const uint8_t *data; // Annex B, or a temporal unit of AV1 with sizes in its OBUs
    size_t size;
    bool keyframe;              // it starts with its parameter sets
    bool after_loss;            // the first that does without frames which were invalidated
    int64_t time;               // of its capture; rises with each packet, across engines too
    struct video_format format; // changes only with a keyframe
    struct frame_times times;
    char encoder[16]; // its name
    uint64_t number;  // counts the stream's frames, across engines too
};
