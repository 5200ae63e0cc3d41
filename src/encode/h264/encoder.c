// Encoder `cuda`: H.264 in CUDA kernels, for a GPU with no encoder chip or no session left on it.
#include <math.h>

#include "encode/h264/coder.h"
#include "encode/quantiser.h"

// A frame of this many budgets would hold up those after it for longer than a second try takes.
#define OVERDRAFT 4.0

struct cuda_encoder {
    struct encoder base;
    struct h264_coder *coder;
    struct quantiser quantiser;
};

static struct encoder *create(const struct encoder_options *options, struct error *error)
{
    struct coding coding = options_coding(options), only = {CODEC_H264, .depth = 8};
    if (!coding_equal(coding, only)) {
        error_set(error, "it makes %s, not %s", coding_title(only).text, coding_title(coding).text);
        return NULL;
    }
    struct h264_coder *coder = h264_coder_create(options, H264_SLICE_ROWS, error);
    if (!coder)
        return NULL;
    struct cuda_encoder *encoder = NEW(struct cuda_encoder);
    encoder->coder = coder;
    quantiser_init(&encoder->quantiser, &options->slots->layout.format);
    return &encoder->base;
}

static void destroy(struct encoder *base)
{
    h264_coder_destroy(((struct cuda_encoder *)base)->coder);
    free(base);
}

static bool encode(struct encoder *base, const struct encode_job *job, struct packet *packet,
                   struct error *error)
{
    struct cuda_encoder *encoder = (struct cuda_encoder *)base;
    int qp = quantiser_choose(&encoder->quantiser, job);
    if (!h264_coder_try(encoder->coder, job, qp, packet, error))
        return false;
    double budgets = 8 * (double)packet->size / (double)job->budget;
    if (budgets > OVERDRAFT && qp < QP_WORST) {
        // Six steps halve the bits.
        qp = min_int(qp + (int)ceil(6 * log2(budgets / 2)), QP_WORST);
        if (!h264_coder_try(encoder->coder, job, qp, packet, error))
            return false;
    }
    h264_coder_accept(encoder->coder);
    quantiser_learn(&encoder->quantiser, job, qp, packet->size);
    packet->sharp = qp <= QP_SHARP;
    return true;
}

const struct encoder_type cuda_encoder = {
    .name = "cuda",
    .reads = SLOT_CUDA,
    .create = create,
    .destroy = destroy,
    .encode = encode,
};
