#include "picture/video_format.h"

#include <stdio.h>

struct codec_format_title codec_format_title(struct codec_format codec_format)
{
    struct codec_format_title title;
    snprintf(title.text, sizeof title.text, "%d-bit %s %s", codec_format.depth,
             codec_format.full_chroma ? "4:4:4" : "4:2:0", codec_title(codec_format.codec));
    return title;
}
