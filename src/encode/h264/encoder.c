// Encoder `cuda`: H.264 in CUDA kernels, for a GPU with no encoder chip or no session left on it.
//
// A screen is still most of the time, so the aim is a steady quality, and not a steady rate: the
// quantiser rises only when the budget demands it.
#include <math.h>

#include "encode/h264/coder.h"
#include "encode/h264/nal.h"
#include "encode/quantiser.h"

// In budgets. What follows builds on a keyframe or a sharpened frame, so those aim at a burst. A
// frame past the overdraft would hold up those after it for longer than another try takes.
#define BURST 2.0
#define OVERDRAFT 4.0

// In shares of the bitrate. One frame may borrow what its budget allows, but a run of large frames
// would each take longer on the link than the time between them.
#define SUSTAINED 1.4

// How far the estimates are corrected, either way.
#define SHORTFALL_MAX 2.0

enum {
    QP_FALL_MAX = 4, // from one frame to the next
    // 8.2.1: the picture order count, which is twice the frames since a keyframe, has 31 bits.
    KEYFRAME_INTERVAL_MAX = 1 << 30
};

struct cuda_encoder {
    struct h264_coder *coder;
    int qp;           // of the last frame
    double shortfall; // what frames have taken of late, over what was estimated
    bool borrowed;    // the last frame took more than its share
    double bits_max;  // of a frame
    struct region whole;
    struct region rough; // worse than QP_MOVING: it is coded again until it is not
};

// What a frame may take.
struct allowance {
    int finest, coarsest;    // quantisers; it goes past the second only to keep within `most`
    double aim, usual, most; // bits; past `usual` it is coded again, if it may be coarser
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
    encoder->qp = QP_MOVING;
    encoder->shortfall = 1;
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

static struct allowance allowance_for(const struct cuda_encoder *encoder,
                                      const struct encode_job *job)
{
    double budget = fmax((double)job->budget, 1);
    bool plain = !job->keyframe && !job->sharpen;
    if (plain && encoder->borrowed)
        budget = fmin(budget, SUSTAINED * job->bitrate / job->fps);
    struct allowance allowed = {.finest = plain ? max_int(encoder->qp - QP_FALL_MAX, QP_MOVING)
                                                : QP_MOVING,
                                .coarsest = QP_WORST,
                                .aim = fmin((plain ? 1 : BURST) * budget, 0.9 * encoder->bits_max),
                                .most = fmin(OVERDRAFT * budget, encoder->bits_max)};
    allowed.usual = allowed.most;
    if (job->sharpen && !job->keyframe) {
        allowed.usual = allowed.aim; // a still screen leaves the time
        allowed.finest = QP_SHARP;
        allowed.coarsest = max_int(encoder->qp - 1, QP_SHARP);
    }
    return allowed;
}

struct estimate {
    int qp;
    double bits; // 0 if none was needed
};

// The finest quantiser at which the GPU's estimate is within the aim.
static bool estimate_frame(struct cuda_encoder *encoder, const struct allowance *allowed,
                           struct estimate *result, struct error *error)
{
    static const int steps[ESTIMATED_QPS] = {0, 2, 4, 6, 9, 14, 21, QP_WORST};
    int qps[ESTIMATED_QPS], i = 0;
    double bits[ESTIMATED_QPS], aim = allowed->aim / encoder->shortfall;
    for (int k = 0; k < ESTIMATED_QPS; k++)
        qps[k] = min_int(allowed->finest + steps[k], allowed->coarsest);
    if (!h264_coder_estimate(encoder->coder, qps, bits, error))
        return false;
    while (i < ESTIMATED_QPS - 1 && bits[i] > aim)
        i++;
    *result = (struct estimate){qps[i], bits[i]};
    if (i > 0 && bits[i] < aim) {
        // Bits fall about exponentially between two estimates, unless they fall to nothing.
        double least = fmax(bits[i], aim / 4),
               slope = log(bits[i - 1] / least) / (qps[i] - qps[i - 1]);
        int finer = (int)(log(aim / least) / slope);
        *result = (struct estimate){qps[i] - finer, finer ? least * exp(slope * finer) : bits[i]};
    }
    return true;
}

// Small frames say little, since the estimate leaves out the vectors of what has no levels.
static void learn(struct cuda_encoder *encoder, double estimated, double taken, double aim)
{
    double ratio = (taken + aim / 4) / (estimated + aim / 4 / encoder->shortfall);
    encoder->shortfall =
        sqrt(encoder->shortfall * fmin(fmax(ratio, 1 / SHORTFALL_MAX), SHORTFALL_MAX));
}

// Nearly always once. Where the estimate was far off, more and more coarsely.
static bool code_to_fit(struct cuda_encoder *encoder, const struct allowance *allowed, int *qp,
                        struct packet *packet, struct error *error)
{
    while (h264_coder_try(encoder->coder, *qp, packet, error)) {
        double bits = 8 * (double)packet->size;
        bool has_choice = *qp < allowed->coarsest;
        if (bits <= (has_choice ? allowed->usual : allowed->most) || *qp == QP_WORST)
            return true;
        int steps = (int)ceil(QP_PER_HALVING * log2(bits / allowed->aim));
        *qp = min_int(*qp + steps, has_choice ? allowed->coarsest : QP_WORST);
    }
    return false;
}

static bool encode(void *data, const struct encode_job *asked, struct packet *packet,
                   struct error *error)
{
    struct cuda_encoder *encoder = data;
    struct encode_job job = *asked;
    job.keyframe |= job.number % KEYFRAME_INTERVAL_MAX == 0;
    // The kernels look at nothing but what they are told has changed.
    struct region coded = job.keyframe || job.sharpen ? encoder->whole : *job.changed;
    region_merge(&coded, &encoder->rough);
    job.changed = &coded;

    struct allowance allowed = allowance_for(encoder, &job);
    struct estimate estimate = {allowed.finest};
    bool surely_fits = (double)region_area(&coded) * H264_PIXEL_BITS_MAX <= allowed.aim;
    if (!h264_coder_analyse(encoder->coder, &job,
                            job.sharpen ? estimate.qp : max_int(encoder->qp, estimate.qp), error) ||
        !(surely_fits || estimate_frame(encoder, &allowed, &estimate, error)))
        return false;
    int qp = estimate.qp;
    if (!code_to_fit(encoder, &allowed, &qp, packet, error) ||
        !h264_coder_accept(encoder->coder, error))
        return false;

    if (estimate.bits > 0 && qp == estimate.qp && !packet->keyframe)
        learn(encoder, estimate.bits, 8 * (double)packet->size, allowed.aim);
    encoder->qp = qp;
    encoder->borrowed = 8 * (double)packet->size > job.bitrate / job.fps;
    if (qp <= QP_MOVING)
        encoder->rough.count = 0;
    else if (!job.sharpen)
        encoder->rough = coded;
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
