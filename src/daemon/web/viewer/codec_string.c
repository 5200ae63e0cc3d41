#include "daemon/web/viewer/codec_string.h"

#include <string.h>

#include "base/text.h"

enum {
    H264_SEQUENCE = 7,
    HEVC_SEQUENCE = 33,
    AV1_SEQUENCE = 1,
    HEVC_CONSTRAINT_BYTES = 6
};

// The start of a sequence header.
struct header {
    uint8_t bytes[40];
    unsigned position; // in bits
};

static uint32_t take(struct header *header, int count)
{
    uint32_t value = 0;
    for (; count > 0; count--, header->position++) {
        unsigned byte = header->position / 8;
        bool bit =
            byte < sizeof header->bytes && header->bytes[byte] << header->position % 8 & 0x80;
        value = value << 1 | bit;
    }
    return value;
}

// From the first NAL unit whose first byte has `type` under `mask`, less the bytes that keep start
// codes out of it.
static struct header find_nal(const uint8_t *at, const uint8_t *end, int mask, int type)
{
    struct header header = {0};
    while ((at = memmem(at, end - at, "\0\0\1", 3)) && (at += 3) < end && (*at & mask) != type)
        continue;
    for (size_t count = 0; at && at < end && count < sizeof header.bytes; at++) {
        if (memcmp(at - 2, "\0\0\3", 3) != 0)
            header.bytes[count++] = *at;
    }
    return header;
}

static struct header find_obu(const uint8_t *at, const uint8_t *end, int type)
{
    struct header header = {0};
    while (end - at > 2) {
        bool is_wanted = (*at >> 3 & 15) == type, has_extension = *at & 4, goes_on = true;
        uint64_t size = 0;
        at += 1 + has_extension;
        for (int shift = 0; goes_on && at < end && shift < 56; shift += 7) {
            size |= (uint64_t)(*at & 0x7f) << shift;
            goes_on = *at++ & 0x80;
        }
        if (size > (uint64_t)(end - at))
            break;
        if (is_wanted) {
            memcpy(header.bytes, at, size < sizeof header.bytes ? size : sizeof header.bytes);
            break;
        }
        at += size;
    }
    return header;
}

// The profile, its constraints and the level.
static void name_h264(struct codec_string *name, struct header header)
{
    take(&header, 8);
    text_append(name->text, sizeof name->text, "avc1.%06X", take(&header, 24));
}

// The profile, those it also meets with their bits reversed, the tier and level, the constraints.
static void name_hevc(struct codec_string *name, struct header header)
{
    take(&header, 16 + 8 + 2); // up to the profile's space, which is 0
    bool is_high_tier = take(&header, 1);
    unsigned profile = take(&header, 5), also_meets = 0;
    for (int bit = 0; bit < 32; bit++)
        also_meets |= take(&header, 1) << bit;
    const uint8_t *constraints = header.bytes + header.position / 8;
    text_append(name->text, sizeof name->text, "hev1.%u.%X.%c%d", profile, also_meets,
                is_high_tier ? 'H' : 'L', constraints[HEVC_CONSTRAINT_BYTES]);
    int count = HEVC_CONSTRAINT_BYTES;
    while (count > 1 && !constraints[count - 1])
        count--;
    for (int i = 0; i < count; i++)
        text_append(name->text, sizeof name->text, ".%02X", constraints[i]);
}

static void skip_av1_timing(struct header *header)
{
    header->position += 32 + 32;
    if (take(header, 1)) { // the ticks in a frame follow, with as many zeros before as bits
        int zeros = 0;
        while (zeros < 32 && !take(header, 1))
            zeros++;
        header->position += zeros;
    }
    if (take(header, 1)) // the decoder's model
        header->position += 5 + 32 + 5 + 5;
}

// The profile, the first operating point's level and tier, and the depth.
static void name_av1(struct codec_string *name, struct header header, int depth)
{
    unsigned profile = take(&header, 3);
    take(&header, 2); // both are for still pictures
    if (take(&header, 1))
        skip_av1_timing(&header);
    take(&header, 1 + 5 + 12);
    unsigned level = take(&header, 5);
    bool is_high_tier = level > 7 && take(&header, 1);
    text_append(name->text, sizeof name->text, "av01.%u.%02u%c.%02d", profile, level,
                is_high_tier ? 'H' : 'M', depth);
}

struct codec_string codec_string(const struct video_format *format, const uint8_t *keyframe,
                                 size_t size)
{
    struct codec_string name = {""};
    const uint8_t *end = keyframe + size;
    if (format->codec == CODEC_H264)
        name_h264(&name, find_nal(keyframe, end, 0x1f, H264_SEQUENCE));
    else if (format->codec == CODEC_HEVC)
        name_hevc(&name, find_nal(keyframe, end, 0x7e, HEVC_SEQUENCE << 1));
    else
        name_av1(&name, find_obu(keyframe, end, AV1_SEQUENCE), format->picture.depth);
    return name;
}
