// The values that say where the stream goes, and what each kind of place can hold.
#pragma once

#include "config/values.h"

extern const struct value_type recording_value; // char[]: a path with a known ending, or -
extern const struct value_type url_value;       // char[]: a URL with a known scheme

struct container {
    const char *mark;   // a path's ending, a URL's start, or "-"
    const char *muxer;  // by libavformat's name; NULL: the raw stream
    unsigned codecs;    // a bit for each enum codec
    bool aac;           // few of its servers or players take Opus
    bool constant_rate; // its header names no frame rate, so editors count the frames
    bool is_ingest;     // as streaming services ask: a constant bitrate, 8-bit 4:2:0 and stereo
};

// That of a path or URL; NULL if it names none.
const struct container *container_of(const char *destination);

static inline bool container_holds(const struct container *container, enum codec codec)
{
    return container->codecs & 1U << codec;
}

// Whether it gets a frame at every turn, evenly spaced.
bool container_is_steady(const struct container *container);

// Fails if the path or URL cannot take the codec. An empty one takes any.
bool destination_check(const char *destination, enum codec codec, struct error *error);

// Fails, with a sentence that begins with `start` and lists the endings of recordings.
bool destination_list_endings(const char *start, struct error *error);
