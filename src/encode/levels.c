#include "encode/levels.h"

#include <math.h>

enum {
    TOP_AREA = 8192 * 4352,
    TOP_AREA_FPS = 120,
    TOP_BITRATE = 800 * 1000 * 1000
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
