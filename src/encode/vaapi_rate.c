#include "encode/vaapi_rate.h"

#include <math.h>

#include "base/clock.h"

#define PERIOD (SECOND / 2)
// Shares of the ceiling: what is too much, what a correction aims at, and what is too little.
#define OVER 1.05
#define AIM 0.8
#define UNDER 0.4

enum {
    PERIOD_MIN_FRAMES = 4, // one large frame is no trend
    PATIENCE = 4,          // starved periods before a change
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

// The quantiser that makes frames `factor` times smaller than `qp` does.
static int shrink(int qp, double factor)
{
    double steps = ceil(QP_STEPS_TO_HALVE * log2(fmax(factor, 1e-3)));
    return clamp_int(qp + (int)steps, VAAPI_BEST_QP, VAAPI_WORST_QP);
}

static bool has_starved(struct vaapi_rate *rate, bool starves)
{
    rate->starved_periods = starves ? rate->starved_periods + 1 : 0;
    return rate->starved_periods >= PATIENCE;
}

static void steer_quantiser(struct vaapi_rate *rate, double load)
{
    if (has_starved(rate, load < UNDER) || load > OVER)
        rate->settings.qp = shrink(rate->settings.qp, load / AIM);
}

// Frames starve when they use up their share, and a truer frame rate would make that much larger.
static void steer_frame_rate(struct vaapi_rate *rate, double load, double fps)
{
    struct vaapi_settings *settings = &rate->settings;
    double share_used = (double)rate->bits / rate->frames * settings->fps / settings->bitrate;
    if (has_starved(rate, share_used > 0.6 && fps < settings->fps * 0.6))
        settings->fps = fps;
    else if (load > OVER)
        settings->fps = rate->top_fps; // `fps` lags, and following it would take several keyframes
}

static void restart_period(struct vaapi_rate *rate, int64_t now)
{
    rate->start = now;
    rate->bits = 0;
    rate->frames = 0;
}

static void judge_period(struct vaapi_rate *rate, double fps, int64_t now)
{
    if (now - rate->start < PERIOD || rate->frames < PERIOD_MIN_FRAMES)
        return;
    double load = (double)rate->bits * SECOND / (now - rate->start) / rate->settings.bitrate;
    if (rate->settings.qp)
        steer_quantiser(rate, load);
    else
        steer_frame_rate(rate, load, fps);
    restart_period(rate, now);
}

// At a fixed quantiser only a finer keyframe sharpens. It may take a period's bits, and must be
// worth them.
static void sharpen(struct vaapi_rate *rate)
{
    double allowed = (double)rate->settings.bitrate * PERIOD / SECOND;
    int qp = shrink(rate->settings.qp, rate->keyframe_bits / allowed);
    if (qp <= rate->settings.qp - QP_STEPS_TO_HALVE)
        rate->settings.qp = qp;
}

bool vaapi_rate_update(struct vaapi_rate *rate, const struct encode_job *job, int64_t now)
{
    struct vaapi_settings *settings = &rate->settings, before = *settings;
    if (job->bitrate != before.bitrate) {
        settings->bitrate = job->bitrate;
        // A picture that did not need the old ceiling may not need the new one: wait and see.
        if (before.qp > VAAPI_BEST_QP)
            settings->qp = shrink(before.qp, (double)before.bitrate / job->bitrate);
    } else if (!job->sharpen) {
        judge_period(rate, job->fps, now);
    } else if (before.qp) {
        sharpen(rate);
    }

    bool changed = before.qp ? settings->qp != before.qp
                             : settings->bitrate != before.bitrate || settings->fps != before.fps;
    if (changed || job->sharpen || settings->bitrate != before.bitrate) {
        rate->starved_periods = 0;
        restart_period(rate, now);
    }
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
