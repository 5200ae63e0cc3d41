// Decodes a stream, to see what an encoder really made.
#pragma once

#include "encode/encoder.h"

struct yuv_picture {
    int width, height;
    const uint8_t *planes[3];
    int strides[3];
    int chroma_step; // samples from one of a plane to the next
    int spare_bits;  // under a ten-bit sample
};

struct decoder;

// Fails where there is no libavcodec, or one without this codec.
struct decoder *decoder_create(const struct video_format *format, struct error *error);
void decoder_destroy(struct decoder *decoder);

// Fails unless this packet alone gives a picture of the depth and chroma. It is valid until the
// next call.
bool decoder_decode(struct decoder *decoder, const struct packet *packet,
                    struct yuv_picture *picture, struct error *error);

// Whether the last picture was tagged with the format's matrix and range.
bool decoder_tags_match(const struct decoder *decoder);
