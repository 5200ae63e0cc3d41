// An encoder turns slots into packets: one packet out for each frame in, at once, with no B-frames.
// It is used by one thread at a time, which need not be the one that created it.
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/gpu_choice.h"
#include "picture/video_format.h"

// The share of the ceiling that an encoder aims at. The rest pays for keyframes and sudden changes;
// one that keeps spending more makes frames wait.
#define BITRATE_AIM 0.9

struct encoder_options {
    // Every slot that it will be given; all have the same memory and layout, and outlive it.
    const struct slot *slots;
    int slot_count;
    const struct cuda *cuda; // when it reads SLOT_CUDA; current on the calling thread
    const char *render_node; // when it has find_render_node
    int bitrate;             // the ceiling, in bits a second
    double fps;              // the ceiling
    enum codec codec;        // the slots' format says the rest
    int slices;              // the least in a picture, where the codec allows; 0 for any number
    int references;          // the most frames that the decoder keeps; `invalidate` needs several
};

static inline struct codec_format options_codec_format(const struct encoder_options *options)
{
    return codec_format_of(options->codec, &options->slots->layout.format);
}

struct encode_job {
    int slot;
    uint64_t number;              // counts this encoder's frames from 0
    const struct region *changed; // whole tiles, since its last frame; all else is the same
    bool keyframe;                // with the parameter sets in front; always set for frame 0
    bool sharpen;                 // nothing changed: spend bits on the picture as it is
    int bitrate;                  // may change from frame to frame
    double fps;                   // the measured rate, in steps: it changes seldom
    int64_t budget;               // the bits that this frame may take and stay under the ceiling
    bool after_pause;             // frames were held back for long: what changed may be all new
};

struct packet {
    const uint8_t *data; // Annex B, or AV1's OBUs; the encoder's, and valid until its next call
    size_t size;
    bool keyframe;
    bool sharp; // sharpening would gain nothing more; until then, a still picture is sent again
};

struct encoder_type {
    const char *name;
    unsigned reads; // enum slot_memory

    // Optional: names the DRM render node that it would encode on, so that routes can match it.
    bool (*find_render_node)(const struct gpu_choice *gpu, struct codec_format codec_format,
                             char *path, size_t size, struct error *error);

    // Where it lacks the codec, depth or chroma, the error names them with codec_format_title.
    void *(*create)(const struct encoder_options *options, struct error *error);
    void (*destroy)(void *encoder);

    // Has finished reading the slot when it returns.
    bool (*encode)(void *encoder, const struct encode_job *job, struct packet *packet,
                   struct error *error);

    // Optional. Makes frame `number` show the last one's picture, at once and without a slot.
    // False: it cannot with these options.
    bool (*repeat)(void *encoder, uint64_t number, struct packet *packet);

    // Optional. The frames from number `first` on have not reached the decoder, so no later frame
    // may be predicted from them. The next job has all of its picture changed. False: no older
    // reference is left, and that job has to be a keyframe.
    bool (*invalidate)(void *encoder, uint64_t first);
};

extern const struct encoder_type nvenc_encoder, vaapi_encoder, cuda_encoder, software_encoder;
