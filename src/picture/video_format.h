// What an encoded stream holds.
#pragma once

#include "picture/slot.h"

enum codec {
    CODEC_H264,
    CODEC_HEVC,
    CODEC_AV1,
    CODEC_COUNT
};

struct video_format {
    enum codec codec;
    struct slot_format picture;
};

// As `[video] codec` spells it.
static inline const char *codec_name(enum codec codec)
{
    return (const char *const[CODEC_COUNT]){"h264", "hevc", "av1"}[codec];
}

// As messages spell it.
static inline const char *codec_title(enum codec codec)
{
    return (const char *const[CODEC_COUNT]){"H.264", "HEVC", "AV1"}[codec];
}

static inline bool video_format_equal(const struct video_format *a, const struct video_format *b)
{
    const struct slot_format *x = &a->picture, *y = &b->picture;
    return a->codec == b->codec && x->width == y->width && x->height == y->height &&
           x->depth == y->depth && x->full_chroma == y->full_chroma && x->matrix == y->matrix &&
           x->full_range == y->full_range;
}

// The part of a format that can be chosen. The source decides the rest.
struct codec_format {
    enum codec codec;
    int depth;
    bool full_chroma;
};

static inline bool codec_format_equal(struct codec_format a, struct codec_format b)
{
    return a.codec == b.codec && a.depth == b.depth && a.full_chroma == b.full_chroma;
}

enum {
    CODEC_FORMAT_COUNT = 4 * CODEC_COUNT
};

// The formats are numbered, so that a set of them is a bit for each.
static inline struct codec_format codec_format_at(int index)
{
    return (struct codec_format){(enum codec)(index / 4), index & 1 ? 10 : 8, (index & 2) != 0};
}

static inline uint32_t codec_format_bit(struct codec_format format)
{
    return 1U << (4 * format.codec + (format.depth > 8) + 2 * format.full_chroma);
}

static inline struct codec_format codec_format_of(enum codec codec,
                                                  const struct slot_format *picture)
{
    return (struct codec_format){codec, picture->depth, picture->full_chroma};
}

// For messages: "10-bit 4:4:4 HEVC".
struct codec_format_title {
    char text[32];
};
struct codec_format_title codec_format_title(struct codec_format codec_format);
