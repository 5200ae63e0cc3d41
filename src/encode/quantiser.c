#include "encode/quantiser.h"

#include <math.h>

// A screen full of small text.
#define FIRST_KEY_COST 20.0
// What a quantiser finer than QP_MOVING may take of a frame's share of the bitrate, and of its
// budget.
#define FINE_SHARE 0.8
#define FINE_BUDGET 0.2

enum {
    QP_MARGIN = 3
};

void quantiser_init(struct quantiser *quantiser, const struct slot_format *format)
{
    *quantiser = (struct quantiser){
        .pixels = (int64_t)format->width * format->height,
        .finest = QP_MOVING,
        .qp = QP_MOVING,
        .settled = QP_MOVING,
        .key_cost = FIRST_KEY_COST,
    };
}

// The best quantiser at which something that costs `bits_at_zero` fits.
static int fitting(double bits_at_zero, double budget)
{
    return (int)ceil(QP_PER_HALVING * log2(fmax(bits_at_zero / fmax(budget, 1), 1)));
}

static double cost_at(int qp, double bits_at_zero)
{
    return bits_at_zero * exp2(-(double)qp / QP_PER_HALVING);
}

static bool renews_most(const struct quantiser *quantiser, const struct encode_job *job)
{
    return job->keyframe || region_area(job->changed) > quantiser->pixels / 2;
}

// A quantiser below the settled one refines the whole screen, however little of it changed. That
// waits until the stream is out of debt, or the frames after it would be dropped.
static int finest_affordable(const struct quantiser *quantiser, const struct encode_job *job)
{
    if (renews_most(quantiser, job))
        return quantiser->finest;
    if ((double)job->budget < job->bitrate / job->fps)
        return quantiser->settled;
    double whole = quantiser->key_cost * (double)quantiser->pixels;
    return min_int(fitting(whole, cost_at(quantiser->settled, whole) + (double)job->budget),
                   quantiser->settled - 1);
}

// Scrolling is cheap only in steps that the encoder's search can follow.
static double expected_change_cost(const struct quantiser *quantiser, const struct encode_job *job)
{
    return job->after_pause ? fmax(quantiser->change_cost, quantiser->key_cost)
                            : quantiser->change_cost;
}

// Beyond QP_MOVING, quality is not worth a debt, which would delay the frames after it. A change
// that is much larger than the last one may be all new.
static int fitting_change(const struct quantiser *quantiser, const struct encode_job *job)
{
    int64_t area = region_area(job->changed);
    double cost = expected_change_cost(quantiser, job);
    int qp = fitting(cost * (double)area, (double)job->budget);
    if (area > 2 * quantiser->area)
        cost = fmax(cost, quantiser->key_cost);
    double spare = fmin(FINE_SHARE * job->bitrate / job->fps, FINE_BUDGET * (double)job->budget);
    int fine = fitting(cost * (double)area, spare);
    return min_int(max_int(qp, clamp_int(fine, quantiser->finest, QP_MOVING)), QP_WORST);
}

int quantiser_choose(const struct quantiser *quantiser, const struct encode_job *job)
{
    // What follows builds on a keyframe or a sharpened one, so those may overdraw.
    double burst = 2 * (double)job->budget;
    double whole = quantiser->key_cost * (double)quantiser->pixels;
    if (job->keyframe)
        return clamp_int(fitting(whole, burst), QP_MOVING, QP_WORST);
    if (job->sharpen) {
        // The picture holds what its last quantiser bought; only the rest has to be paid for.
        int qp = fitting(whole, cost_at(quantiser->qp, whole) + burst);
        return clamp_int(qp, QP_SHARP, max_int(quantiser->qp - 1, QP_SHARP));
    }

    int qp = fitting_change(quantiser, job);
    // When the quantiser falls, x264 looks at the unchanged blocks again and refines them. That
    // takes time and bits, so it falls only with room to spare, and gently.
    bool is_ample = qp == quantiser->finest || (qp <= QP_MOVING && quantiser->qp > QP_MOVING);
    if (qp < quantiser->qp)
        return max_int(quantiser->qp - max_int((quantiser->qp - qp) / QP_MARGIN, is_ample),
                       finest_affordable(quantiser, job));
    return qp;
}

void quantiser_learn(struct quantiser *quantiser, const struct encode_job *job, int qp,
                     size_t bytes)
{
    double bits_at_zero = 8 * (double)bytes / cost_at(qp, 1);
    int64_t changed = region_area(job->changed);
    // Then unchanged blocks took bits too. That is no excuse where there are few, and bits are
    // short or only spare ones may be spent.
    bool is_short = qp < QP_MOVING || 8 * (int64_t)bytes > 2 * job->budget;
    bool refined = qp < quantiser->qp && !(renews_most(quantiser, job) && is_short);
    quantiser->change_cost = expected_change_cost(quantiser, job);
    quantiser->qp = qp;
    quantiser->area = job->keyframe ? 0 : changed;
    quantiser->settled = renews_most(quantiser, job) ? qp : min_int(quantiser->settled, qp);
    if (job->keyframe) {
        quantiser->key_cost = bits_at_zero / (double)quantiser->pixels;
    } else if (changed > 0) {
        // Headers would swamp the figure of a few tiles. It follows a rise at once, a fall slowly.
        double cost = bits_at_zero / ((double)changed + (double)quantiser->pixels / 100);
        if (refined)
            cost = fmin(cost, quantiser->change_cost);
        quantiser->change_cost = fmax(cost, (cost + 3 * quantiser->change_cost) / 4);
    }
}
