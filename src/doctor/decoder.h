// Decodes H.264, to see what an encoder really made.
#pragma once

#include "encode/encoder.h"

// 4:2:0 with 8 bits.
struct yuv_picture {
    int width, height;
    const uint8_t *planes[3];
    int strides[3];
    int chroma_step; // bytes from one sample to the next
};

struct decoder;

// Fails where there is no libavcodec, or one without H.264.
struct decoder *decoder_create(struct error *error);
void decoder_destroy(struct decoder *decoder);

// Fails unless this packet alone gives a picture, tagged BT.709 with limited range. It is valid
// until the next call.
bool decoder_decode(struct decoder *decoder, const struct packet *packet,
                    struct yuv_picture *picture, struct error *error);
