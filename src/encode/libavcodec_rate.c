#include "encode/libavcodec_rate.h"

#include <math.h>

#define PERIOD 0.5 // seconds
// Shares of the ceiling: what is too much, what a correction aims at, and what is too little.
#define OVER 0.9
#define AIM 0.7
#define UNDER 0.45
// A share of the frame rate that the driver was told.
#define MUCH_SLOWER 0.6
// Factors between the ceiling and the bitrate that the driver was told.
#define LARGE_STEP 2.0
#define SMALL_STEP 1.15
// A share of the bits that the driver has for a frame.
#define NEXT_TO_NOTHING 0.125

enum {
    PATIENCE = 4,        // starved periods before a change
    MOTION_MIN_FPS = 20, // anything slower is typing, and will not last
    SHARPENINGS = 3,
    SHARPENINGS_WHEN_SHORT = 8, // x265 and libaom save up over several frames
};

// The quantiser that makes frames `factor` times smaller than `qp` does.
static int shrink(int qp, double factor)
{
    return clamp_int(qp + (int)ceil(QP_PER_HALVING * log2(factor)), QP_BEST, QP_WORST);
}

// The best quantiser at which a period's bits pay for a keyframe that takes `bits` at `qp`.
static int affordable(int qp, double bits, int bitrate)
{
    return shrink(qp, bits / (PERIOD * bitrate));
}

void libavcodec_rate_init(struct libavcodec_rate *rate, const struct encoder_options *options,
                          bool driver_controls)
{
    struct quantiser guess;
    quantiser_init(&guess, &options->slots->layout.format);
    int qp = affordable(0, guess.key_cost * guess.pixels, options->bitrate);
    *rate = (struct libavcodec_rate){
        .settings = {.bitrate = options->bitrate,
                     .fps = options->fps,
                     .qp = driver_controls ? 0 : qp},
        .top_fps = options->fps,
    };
}

// Moves towards `wanted` as far as is affordable, if that is worth a keyframe.
static void refine(struct libavcodec_rate *rate, int wanted)
{
    struct rate_settings *settings = &rate->settings;
    int qp = max_int(wanted, affordable(settings->qp, rate->keyframe_bits, settings->bitrate));
    if (qp <= settings->qp - QP_PER_HALVING / 2)
        settings->qp = qp;
}

static double share_of(const struct encode_job *job)
{
    return job->bitrate / job->fps;
}

// Of the bits that the driver has for a frame.
static double usage(const struct rate_settings *settings, double bits)
{
    return bits * settings->fps / settings->bitrate;
}

static void curb_overspending(struct libavcodec_rate *rate, const struct encode_job *job)
{
    struct rate_settings *settings = &rate->settings;
    // One large frame is no trend.
    double load = fmin(rate->last_bits[0], rate->last_bits[1]) / share_of(job);
    if (load <= OVER)
        return;
    if (settings->qp) {
        settings->qp = shrink(settings->qp, load / AIM);
        return;
    }
    settings->bitrate = min_int(settings->bitrate, job->bitrate);
    settings->fps = rate->top_fps; // the measured rate lags: following it takes several keyframes
}

// Under a driver's control, frames starve when they use up what it gives them, and the true bitrate
// or frame rate would make that much more.
static bool starves(const struct rate_settings *settings, double bits, const struct encode_job *job)
{
    if (settings->qp)
        return bits / share_of(job) < UNDER;
    return job->fps >= MOTION_MIN_FPS && usage(settings, bits) > UNDER &&
           (job->fps < settings->fps * MUCH_SLOWER ||
            job->bitrate > settings->bitrate * SMALL_STEP);
}

static void relieve_starving(struct libavcodec_rate *rate, const struct encode_job *job)
{
    struct rate_settings *settings = &rate->settings;
    if (rate->frames < PERIOD * job->fps)
        return;
    double bits = (double)rate->bits / rate->frames;
    rate->bits = rate->frames = 0;
    rate->starved_periods = starves(settings, bits, job) ? rate->starved_periods + 1 : 0;
    if (rate->starved_periods < PATIENCE)
        return;
    if (settings->qp)
        refine(rate, shrink(settings->qp, bits / share_of(job) / AIM));
    else
        *settings = (struct rate_settings){.bitrate = job->bitrate, .fps = job->fps};
}

static bool is_worth_telling(const struct libavcodec_rate *rate, const struct encode_job *job)
{
    double factor = (double)job->bitrate / rate->settings.bitrate;
    if (job->keyframe)
        return fmax(factor, 1 / factor) >= SMALL_STEP;
    // More bits are no use to a quiet screen, and the keyframe would blur it.
    return factor <= 1 / LARGE_STEP ||
           (factor >= LARGE_STEP && usage(&rate->settings, (double)rate->last_bits[0]) > UNDER);
}

bool libavcodec_rate_update(struct libavcodec_rate *rate, const struct encode_job *job)
{
    struct rate_settings *settings = &rate->settings, before = *settings;
    if (before.qp || is_worth_telling(rate, job))
        settings->bitrate = job->bitrate;
    if (before.qp && job->sharpen)
        refine(rate, QP_BEST); // at a fixed quantiser, only a finer keyframe sharpens
    else if (job->budget < share_of(job) / 2) // in debt: frames will soon have to wait
        curb_overspending(rate, job);
    else
        relieve_starving(rate, job);

    bool changed = before.qp ? settings->qp != before.qp
                             : settings->bitrate != before.bitrate || settings->fps != before.fps;
    if (changed)
        *rate = (struct libavcodec_rate){.settings = *settings, .top_fps = rate->top_fps};
    return changed;
}

// No driver tells its quantiser. It refines a still picture by a frame's bits at a time, so it is
// done when it has stopped taking them.
static bool is_sharp(struct libavcodec_rate *rate, const struct encode_job *job, int64_t bits)
{
    if (rate->settings.qp)
        return rate->settings.qp == QP_BEST || job->sharpen;
    if (usage(&rate->settings, (double)bits) > NEXT_TO_NOTHING)
        rate->sharpenings_left = SHARPENINGS_WHEN_SHORT;
    else if (job->sharpen)
        return --rate->sharpenings_left <= 0;
    else
        rate->sharpenings_left = max_int(rate->sharpenings_left, SHARPENINGS);
    return false;
}

void libavcodec_rate_count(struct libavcodec_rate *rate, const struct encode_job *job,
                           struct packet *packet)
{
    int64_t bits = (int64_t)packet->size * 8;
    packet->sharp = is_sharp(rate, job, bits);
    if (packet->keyframe) {
        rate->keyframe_bits = bits;
        return;
    }
    rate->last_bits[1] = rate->last_bits[0];
    rate->last_bits[0] = bits;
    rate->frames++;
    rate->bits += bits;
}
