#include "encode/libavcodec_rate.h"

#include <math.h>

#define PERIOD 0.5 // seconds
// Shares of the ceiling: what is too much, what a correction aims at, and what is too little.
#define OVER 0.9
#define AIM 0.7
#define UNDER 0.45
// A share of the frame rate that the driver was told.
#define MUCH_SLOWER 0.6

enum {
    PATIENCE = 4,        // starved periods before a change
    MOTION_MIN_FPS = 20, // anything slower is typing, and will not last
    QP_STEPS_TO_HALVE = 6,
};

// The quantiser that makes frames `factor` times smaller than `qp` does.
static int shrink(int qp, double factor)
{
    return clamp_int(qp + (int)ceil(QP_STEPS_TO_HALVE * log2(factor)), QP_BEST, QP_WORST);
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
        .settings = {options->bitrate, options->fps, driver_controls ? 0 : qp},
        .top_fps = options->fps,
    };
}

// Moves towards `wanted` as far as is affordable, if that is worth a keyframe.
static void refine(struct libavcodec_rate *rate, int wanted)
{
    struct rate_settings *settings = &rate->settings;
    int qp = max_int(wanted, affordable(settings->qp, rate->keyframe_bits, settings->bitrate));
    if (qp <= settings->qp - QP_STEPS_TO_HALVE / 2)
        settings->qp = qp;
}

static void curb_overspending(struct libavcodec_rate *rate, double share)
{
    // One large frame is no trend.
    double load = fmin(rate->last_bits[0], rate->last_bits[1]) / share;
    if (load <= OVER)
        return;
    if (rate->settings.qp)
        rate->settings.qp = shrink(rate->settings.qp, load / AIM);
    else // the measured rate lags, and following it would take several keyframes
        rate->settings.fps = rate->top_fps;
}

// Under a driver's control, frames starve when they use up what it gives them, and the true frame
// rate would make that much more.
static bool starves(const struct rate_settings *settings, double load, double fps)
{
    if (settings->qp)
        return load < UNDER;
    return fps >= MOTION_MIN_FPS && fps < settings->fps * MUCH_SLOWER &&
           load * settings->fps / fps > UNDER;
}

static void relieve_starving(struct libavcodec_rate *rate, double share, double fps)
{
    if (rate->frames < PERIOD * fps)
        return;
    double load = (double)rate->bits / rate->frames / share;
    rate->bits = rate->frames = 0;
    rate->starved_periods = starves(&rate->settings, load, fps) ? rate->starved_periods + 1 : 0;
    if (rate->starved_periods < PATIENCE)
        return;
    if (rate->settings.qp)
        refine(rate, shrink(rate->settings.qp, load / AIM));
    else
        rate->settings.fps = fps;
}

bool libavcodec_rate_update(struct libavcodec_rate *rate, const struct encode_job *job)
{
    struct rate_settings *settings = &rate->settings, before = *settings;
    settings->bitrate = job->bitrate;
    double share = job->bitrate / job->fps;
    if (before.qp && job->sharpen)
        refine(rate, QP_BEST);        // at a fixed quantiser, only a finer keyframe sharpens
    else if (job->budget < share / 2) // in debt: frames will soon have to wait
        curb_overspending(rate, share);
    else
        relieve_starving(rate, share, job->fps);

    bool changed = before.qp ? settings->qp != before.qp
                             : settings->bitrate != before.bitrate || settings->fps != before.fps;
    if (changed)
        *rate = (struct libavcodec_rate){.settings = *settings, .top_fps = rate->top_fps};
    return changed;
}

void libavcodec_rate_count(struct libavcodec_rate *rate, const struct packet *packet)
{
    int64_t bits = (int64_t)packet->size * 8;
    if (packet->keyframe) {
        rate->keyframe_bits = bits;
        return;
    }
    rate->last_bits[1] = rate->last_bits[0];
    rate->last_bits[0] = bits;
    rate->frames++;
    rate->bits += bits;
}
