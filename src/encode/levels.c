#include "encode/levels.h"

#include <math.h>

enum {
    TOP_AREA = 8192 * 4352,
    TOP_AREA_FPS = 120,
    TOP_BITRATE = 800 * 1000 * 1000,
    H264_REFERENCES_MAX = 16,
    // The macroblocks in a picture, and in all that a decoder keeps, at level 5.2 and at level 6.
    LEVEL_5_PICTURE = 36864,
    LEVEL_5_BUFFER = 184320,
    LEVEL_6_BUFFER = 696320,
    HEVC_REFERENCES_MAX = 5, // with a level's largest picture
    AV1_REFERENCES_MAX = 7,
};

// Encoders code whole blocks, and the levels count those.
static int coded_area(const struct slot_format *picture)
{
    return align_up(picture->width, TILE) * align_up(picture->height, TILE);
}

bool levels_allow_size(const struct video_format *format, struct error *error)
{
    return coded_area(&format->picture) <= TOP_AREA ||
           fail(error, "%dx%d is beyond %s's levels, which end at 8192x4352: set [video] size",
                format->picture.width, format->picture.height, codec_title(format->codec));
}

int levels_bitrate(int bitrate)
{
    return min_int(bitrate, TOP_BITRATE);
}

double levels_fps(const struct slot_format *picture, double fps)
{
    return fmin(fps, floor((double)TOP_AREA * TOP_AREA_FPS / coded_area(picture)));
}

// Few hardware decoders have H.264's level 6, so references alone never take a stream there.
int levels_references(enum codec codec, const struct slot_format *picture)
{
    if (codec != CODEC_H264)
        return codec == CODEC_HEVC ? HEVC_REFERENCES_MAX : AV1_REFERENCES_MAX;
    int macroblocks = coded_area(picture) / (TILE * TILE);
    int buffer = macroblocks <= LEVEL_5_PICTURE ? LEVEL_5_BUFFER : LEVEL_6_BUFFER;
    return clamp_int(buffer / macroblocks, 1, H264_REFERENCES_MAX);
}
