// A VA driver that the real libva loads: it checks each call, and encodes the
// bytes that the surface really has. Beside those of strict.h and models.h, its settings are:
//
//   STANDIN_VAAPI_MAX_SIZE   the longest side that it encodes: 4096
//   STANDIN_VAAPI_IMPORTS    0 refuses every dmabuf
//
// A function is named after the call that it serves, with an underscore behind it.
#pragma once

#include <va/va_backend.h>

#include "../coder.h"
#include "../strict.h"
#include "models.h"

// Opens a call that may be told to fail.
#define DRIVER_CALL() \
    STRICT_CALL();    \
    if (fault)        \
    return fault

enum {
    MIN_SIZE = 64,
    MAX_SLICES = 8,
    PROFILE_COUNT = 8,
    SURFACE_KIND_COUNT = 4
};

extern const struct profile {
    VAProfile va;
    enum coder_codec codec;
    unsigned surfaces; // VA_RT_FORMAT_
} profiles[PROFILE_COUNT];

// 4:4:4 has one plane with a pixel in four bytes, and 4:2:0 two planes.
extern const struct surface_kind {
    unsigned fourcc, format;
    int depth;
    bool full_chroma;
} surface_kinds[SURFACE_KIND_COUNT];

// NULL when the model lacks it.
const struct profile *profile_find(const struct model *model, VAProfile va);
const struct surface_kind *surface_kind_find(unsigned fourcc_or_format);

static inline int plane_count(const struct surface_kind *kind)
{
    return kind->full_chroma ? 1 : 2;
}

static inline int row_bytes(const struct surface_kind *kind, int width)
{
    return width * (kind->full_chroma ? 4 : kind->depth > 8 ? 2 : 1);
}

// Owns every other object, so that one left at vaTerminate is a leak.
struct display {
    const struct model *model;
    int node;
};

// Each object starts with its ID, which is never used again.
struct config {
    VAConfigID id;
    const struct profile *profile;
    VAEntrypoint entry;
    unsigned rate_mode, packed_headers;
};

struct surface {
    VASurfaceID id;
    const struct surface_kind *kind;
    int width, height;
    uint8_t *memory;
    size_t size;
    uint32_t offsets[2], pitches[2];
    int dmabuf; // or -1
};

struct buffer {
    VABufferID id;
    VABufferType type;
    uint8_t *data;
    size_t size;
    bool borrows; // the data is a surface's
    bool mapped;
    VACodedBufferSegment segment; // filled when the client waits for the picture, and not before
};

struct rate {
    unsigned qp; // with VA_RC_CQP; else the lowest
    unsigned bitrate, buffer_bits, fps_num, fps_den;
};

// What the parameter buffers have said. All from `has_sequence` on hold for one picture.
struct parameters {
    struct coder_format format; // HEVC's size is in whole blocks; AV1 leaves the depth at 0
    struct rate rate;
    bool has_sequence, keyframe;
    int slices, macroblocks; // H.264's slices count their macroblocks
    unsigned packed_headers;
    VABufferID coded;
    VASurfaceID reconstructed, reference;
};

static inline const struct model *model_of(VADriverContextP driver)
{
    return ((const struct display *)driver->pDriverData)->model;
}

static inline int whole_blocks(int length)
{
    return (length + 15) & -16;
}

void *object_create(VADriverContextP driver, const char *kind, size_t size);
void *object_find(VADriverContextP driver, const char *kind, VAGenericID id);

void offer_surface_calls(struct VADriverVTable *calls);
void offer_buffer_calls(struct VADriverVTable *calls);
void offer_picture_calls(struct VADriverVTable *calls, const struct model *model);

// Brackets a read of a surface's memory by the CPU, as a dmabuf demands.
void surface_access(const struct surface *surface, bool begins);
bool surface_is_being_encoded(VASurfaceID surface);

void parameters_read(struct parameters *parameters, const struct buffer *buffer);

struct codec *codec_create(const struct parameters *parameters, const struct surface *surface,
                           bool pads_hevc);
void codec_destroy(struct codec *codec);
void codec_encode(struct codec *codec, const struct surface *surface, bool keyframe,
                  struct buffer *coded);
