#include "encode/vaapi_rate.h"

#include <math.h>

#include "base/clock.h"

#define PERIOD (SECOND / 2)
// Shares of the ceiling: what is too much, what a correction aims at, and what is too little.
#define OVER 1.05
#define AIM 0.8
#define UNDER 0.5
// A share of the frame rate that the driver was told.
#define MUCH_SLOWER 0.6

enum {
    PERIOD_MIN_FRAMES = 4, // one large frame is no trend
    PATIENCE = 4,          // starved periods before a change
    MOTION_MIN_FPS = 10,   // anything slower is typing, and will not last
    QP_STEPS_TO_HALVE = 6,
};

void vaapi_rate_init(struct vaapi_rate *rate, const struct encoder_options *options,
                     bool driver_controls)
{
    *rate = (struct vaapi_rate){
        .settings = {options->bitrate, options->fps, driver_controls ? 0 : VAAPI_BEST_QP},
        .top_fps = options->fps,
    };
}

static double period_allowance(const struct vaapi_rate *rate)
{
    return (double)rate->settings.bitrate * PERIOD / SECOND;
}

// The quantiser that makes frames `factor` times smaller than `qp` does.
static int shrink(int qp, double factor)
{
    return clamp_int(qp + (int)ceil(QP_STEPS_TO_HALVE * log2(factor)), VAAPI_BEST_QP, QP_WORST);
}

// Moves towards `wanted` as far as a period's bits pay for the keyframe, if that is worth one.
static void refine(struct vaapi_rate *rate, int wanted)
{
    int current = rate->settings.qp;
    int qp = max_int(wanted, shrink(current, rate->keyframe_bits / period_allowance(rate)));
    if (qp <= current - QP_STEPS_TO_HALVE / 2)
        rate->settings.qp = qp;
}

static bool has_starved(struct vaapi_rate *rate, bool starves)
{
    rate->starved_periods = starves ? rate->starved_periods + 1 : 0;
    return rate->starved_periods >= PATIENCE;
}

static void steer_quantiser(struct vaapi_rate *rate, double load)
{
    int fitting = shrink(rate->settings.qp, load / AIM);
    if (has_starved(rate, load < UNDER))
        refine(rate, fitting);
    else if (load > OVER)
        rate->settings.qp = fitting;
}

// Frames starve when they use up their share, and the true frame rate would make it much larger.
static void steer_frame_rate(struct vaapi_rate *rate, double load, double fps)
{
    struct vaapi_settings *settings = &rate->settings;
    double share_used = (double)rate->bits / rate->frames * settings->fps / settings->bitrate;
    bool much_slower = fps >= MOTION_MIN_FPS && fps < settings->fps * MUCH_SLOWER;
    if (has_starved(rate, share_used > UNDER && much_slower))
        settings->fps = fps;
    else if (load > OVER)
        settings->fps = rate->top_fps; // `fps` lags, and following it would take several keyframes
}

// A period ends early when its bits are gone.
static void judge_period(struct vaapi_rate *rate, double fps, int64_t now)
{
    int64_t elapsed = now - rate->start;
    if (rate->frames < PERIOD_MIN_FRAMES ||
        (elapsed < PERIOD && rate->bits < period_allowance(rate) * OVER))
        return;
    double load = (double)rate->bits * SECOND / elapsed / rate->settings.bitrate;
    if (rate->settings.qp)
        steer_quantiser(rate, load);
    else
        steer_frame_rate(rate, load, fps);
    rate->bits = rate->frames = 0;
}

bool vaapi_rate_update(struct vaapi_rate *rate, const struct encode_job *job, int64_t now)
{
    struct vaapi_settings *settings = &rate->settings, before = *settings;
    settings->bitrate = job->bitrate;
    if (before.qp && job->sharpen)
        refine(rate, VAAPI_BEST_QP); // at a fixed quantiser, only a finer keyframe sharpens
    else
        judge_period(rate, job->fps, now);

    bool changed = before.qp ? settings->qp != before.qp
                             : settings->bitrate != before.bitrate || settings->fps != before.fps;
    if (changed)
        rate->bits = rate->frames = rate->starved_periods = 0;
    return changed;
}

void vaapi_rate_count(struct vaapi_rate *rate, const struct packet *packet, int64_t now)
{
    int64_t bits = (int64_t)packet->size * 8;
    if (packet->keyframe) {
        rate->keyframe_bits = bits;
        return;
    }
    // The stillness before the first frame would hide an excess after it.
    if (rate->frames++ == 0)
        rate->start = now;
    rate->bits += bits;
}
