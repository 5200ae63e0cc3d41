// Encoder `cuda`: H.264 in CUDA kernels, for a GPU with no encoder chip or no session left on it.
#include <math.h>

#include "encode/h264/coder.h"
#include "encode/h264/nal.h"
#include "encode/quantiser.h"

// In budgets. A frame past the overdraft would hold up those after it for longer than another try
// takes. That try aims at a burst.
#define OVERDRAFT 4.0
#define BURST 2.0

// In shares of the bitrate. One frame may borrow what its budget allows, but a run of large frames
// would each take longer on the link than the time between them.
#define SUSTAINED 1.4

enum {
    // 8.2.1: the picture order count, which is twice the frames since a keyframe, has 31 bits.
    KEYFRAME_INTERVAL_MAX = 1 << 30
};

struct cuda_encoder {
    struct h264_coder *coder;
    struct quantiser quantiser;
    double bits_max; // of a frame
    bool borrowed;   // the last frame took more than its share
    struct region whole;
    struct region rough; // worse than QP_MOVING: it is coded again whenever the quantiser falls
};

static void *create(const struct encoder_options *options, struct error *error)
{
    struct codec_format codec_format = options_codec_format(options),
                        only = {CODEC_H264, .depth = 8};
    if (!codec_format_equal(codec_format, only)) {
        error_set(error, "it makes %s, not %s", codec_format_title(only).text,
                  codec_format_title(codec_format).text);
        return NULL;
    }
    struct h264_coder *coder = h264_coder_create(options, error);
    if (!coder)
        return NULL;
    struct cuda_encoder *encoder = NEW(struct cuda_encoder);
    encoder->coder = coder;
    const struct slot_format *format = &options->slots->layout.format;
    quantiser_init(&encoder->quantiser, format);
    region_add(&encoder->whole,
               rect_align((struct rect){0, 0, format->width, format->height}, TILE));
    encoder->bits_max = (double)region_area(&encoder->whole) * H264_PIXEL_BITS_MAX;
    return encoder;
}

static void destroy(void *data)
{
    h264_coder_destroy(((struct cuda_encoder *)data)->coder);
    free(data);
}

// Codes the frame more and more coarsely until it is small enough. `qp` is the estimate, and then
// what was used. Sharpening starts from the finest: a still screen leaves the time, and the
// estimate goes by the last keyframe, which may have been of something else.
static bool code_to_fit(struct cuda_encoder *encoder, const struct encode_job *job, int *qp,
                        struct packet *packet, struct error *error)
{
    double burst = fmin(BURST * (double)job->budget, encoder->bits_max);
    double overdraft = fmin(OVERDRAFT * (double)job->budget, encoder->bits_max);
    int estimate = *qp;
    if (job->sharpen)
        *qp = QP_SHARP;
    while (h264_coder_try(encoder->coder, job, *qp, packet, error)) {
        double bits = 8 * (double)packet->size;
        bool hopeful = *qp < estimate;
        if (bits <= (hopeful ? burst : overdraft) || *qp == QP_WORST)
            return true;
        int steps = (int)ceil(QP_PER_HALVING * log2(bits / burst));
        *qp = min_int(*qp + steps, hopeful ? estimate : QP_WORST);
    }
    return false;
}

static bool encode(void *data, const struct encode_job *asked, struct packet *packet,
                   struct error *error)
{
    struct cuda_encoder *encoder = data;
    struct encode_job job = *asked;
    job.keyframe |= job.number % KEYFRAME_INTERVAL_MAX == 0;
    double share = job.bitrate / job.fps;
    if (encoder->borrowed && !job.keyframe && !job.sharpen)
        job.budget = (int64_t)fmin((double)job.budget, SUSTAINED * share);
    int qp = quantiser_choose(&encoder->quantiser, &job);

    // The kernels look at nothing but what they are told has changed.
    struct region coded = job.keyframe || job.sharpen ? encoder->whole : *job.changed;
    if (qp < encoder->quantiser.qp)
        region_merge(&coded, &encoder->rough);
    struct encode_job widened = job;
    widened.changed = &coded;
    if (!code_to_fit(encoder, &widened, &qp, packet, error))
        return false;

    h264_coder_accept(encoder->coder);
    quantiser_learn(&encoder->quantiser, &job, qp, packet->size);
    if (qp <= QP_MOVING)
        encoder->rough.count = 0;
    else if (!job.sharpen)
        region_merge(&encoder->rough, &coded);
    encoder->borrowed = 8 * (double)packet->size > share;
    packet->sharp = qp <= QP_SHARP;
    return true;
}

static bool invalidate(void *data, uint64_t first)
{
    return h264_coder_invalidate(((struct cuda_encoder *)data)->coder, first);
}

const struct encoder_type cuda_encoder = {
    .name = "cuda",
    .reads = SLOT_CUDA,
    .create = create,
    .destroy = destroy,
    .encode = encode,
    .invalidate = invalidate,
};
