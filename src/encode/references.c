#include "encode/references.h"

#include "encode/frame_num.h"

enum {
    H264_REFERENCES_MAX = 16,
    // The macroblocks in a picture, and in all that a decoder keeps, at level 5.2 and at level 6.
    LEVEL_5_PICTURE = 36864,
    LEVEL_5_BUFFER = 184320,
    LEVEL_6_BUFFER = 696320,
    HEVC_REFERENCES_MAX = 5, // with a level's largest picture
    AV1_REFERENCES_MAX = 7,
};

// Few hardware decoders have H.264's level 6, so references alone never take a stream there.
static int most_references(enum codec codec, const struct slot_format *format)
{
    if (codec != CODEC_H264)
        return codec == CODEC_HEVC ? HEVC_REFERENCES_MAX : AV1_REFERENCES_MAX;
    int macroblocks =
        align_up(format->width, TILE) / TILE * (align_up(format->height, TILE) / TILE);
    int buffer = macroblocks <= LEVEL_5_PICTURE ? LEVEL_5_BUFFER : LEVEL_6_BUFFER;
    return clamp_int(buffer / macroblocks, 1, H264_REFERENCES_MAX);
}

void references_init(struct references *references, const struct encoder_options *options)
{
    int most = most_references(options->codec, &options->slots->layout.format);
    *references = (struct references){.count = clamp_int(options->references, 1, most),
                                      .is_h264 = options->codec == CODEC_H264};
}

void references_add(struct references *references, uint64_t number, const struct packet *packet)
{
    if (packet->keyframe) {
        references->usable = 0;
        references->last_keyframe = number;
        references->period =
            references->is_h264 && references->count > 1 ? frame_num_period(packet) : 0;
    }
    references->usable = (references->usable << 1 | 1) & ((1U << references->count) - 1);
    references->next = number + 1;
}

bool references_invalidate(struct references *references, uint64_t first)
{
    uint64_t lost = first < references->next ? references->next - first : 0;
    uint64_t newest = references->next - 1 - references->last_keyframe;
    bool hides_wrap = references->period && newest % references->period < lost;
    references->usable &= lost < (uint64_t)references->count && !hides_wrap ? ~0U << lost : 0;
    return references->usable != 0;
}
