#include "picture/video_format.h"

#include <stdio.h>

struct coding_title coding_title(struct coding coding)
{
    struct coding_title title;
    snprintf(title.text, sizeof title.text, "%d-bit %s %s", coding.depth,
             coding.full_chroma ? "4:4:4" : "4:2:0", codec_title(coding.codec));
    return title;
}
