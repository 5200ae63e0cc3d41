// While frames queue, they arrive at exactly the link's speed. So a link that stays full is
// measured, and the estimate falls below that in one step. Otherwise the estimate creeps up.
//
// Queueing is told from distance by a probe, sent while nothing is in flight. Frames would not do
// for that: on a slow link, the time that a large one takes would pass for distance.
#include "web/rate.h"

#include <math.h>

#include "base/limits.h"

// Delays beyond the base. Skipping costs a keyframe, so it sits out a hiccup.
#define QUEUEING (30 * MILLISECOND)
#define BEHIND (60 * MILLISECOND)
#define FAR_BEHIND (250 * MILLISECOND)
#define STALLED SECOND

#define ROUND (100 * MILLISECOND)
#define PROBE_INTERVAL SECOND

// What it takes to believe that a link is full, and has not just stalled under a few small frames.
#define FULL_FOR (300 * MILLISECOND)
#define FULL_BITS 64000.0
#define FULL_LOAD 0.85

#define SHARE_OF_LINK 0.8
#define DEEPEST_CUT 8.0
#define REST_AFTER_CUT SECOND
#define GROWTH 1.5 // in a second

enum {
    // The frames that may be on their way through the engine when it is told to hold.
    OVERDRAFT_MAX = 4
};

void rate_init(struct rate *rate)
{
    *rate = (struct rate){.estimate = BITRATE_MAX};
}

static uint32_t in_flight(const struct rate *rate)
{
    return rate->sent - rate->acknowledged;
}

int64_t rate_oldest_age(const struct rate *rate, int64_t now)
{
    return in_flight(rate) ? now - rate->flight[(rate->acknowledged + 1) % IN_FLIGHT_MAX].time : 0;
}

// The delay that frames have met already, or that the estimate says they will meet.
static int64_t backlog(const struct rate *rate, int64_t now)
{
    int64_t to_deliver = (int64_t)((double)rate->bits_in_flight / rate->estimate * SECOND);
    return later(rate_oldest_age(rate, now), to_deliver) - rate->base;
}

bool rate_is_untried(const struct rate *rate)
{
    return !rate->last_arrival;
}

bool rate_is_behind(const struct rate *rate, int64_t now)
{
    return backlog(rate, now) > BEHIND || (rate->must_drain && in_flight(rate)) ||
           in_flight(rate) >= IN_FLIGHT_MAX - OVERDRAFT_MAX;
}

bool rate_is_stalled(const struct rate *rate, int64_t now)
{
    return rate_oldest_age(rate, now) - rate->base > STALLED && now - rate->last_arrival > STALLED;
}

bool rate_must_skip(const struct rate *rate, int64_t now)
{
    return in_flight(rate) == IN_FLIGHT_MAX ||
           (rate->overdraft >= OVERDRAFT_MAX && backlog(rate, now) > FAR_BEHIND);
}

uint32_t rate_send(struct rate *rate, size_t size, int64_t now)
{
    rate->overdraft = rate_is_behind(rate, now) ? rate->overdraft + 1 : 0;
    rate->sent++;
    rate->flight[rate->sent % IN_FLIGHT_MAX].time = now;
    rate->flight[rate->sent % IN_FLIGHT_MAX].bits = 8 * (int64_t)size;
    rate->bits_in_flight += 8 * (int64_t)size;
    return rate->sent;
}

static double speed_of(struct delivery delivery, int64_t duration)
{
    return delivery.bits * SECOND / (double)duration;
}

static void set_estimate(struct rate *rate, double estimate)
{
    rate->estimate = (int)fmin(fmax(estimate, BITRATE_MIN), BITRATE_MAX);
}

static void consider_cut(struct rate *rate, int ceiling, int64_t now)
{
    struct delivery *queued = &rate->queued;
    queued->bits += rate->round.bits;
    queued->span += rate->round.span;
    queued->busy += rate->round.busy;
    if (queued->span < FULL_FOR || queued->bits < FULL_BITS)
        return;
    double lowest = min_int(rate->estimate, ceiling) / DEEPEST_CUT;
    double fitting = fmax(SHARE_OF_LINK * speed_of(*queued, queued->busy), lowest);
    set_estimate(rate, fmin(fitting, rate->estimate));
    // If the last cut has not helped, the way may have grown longer.
    rate->must_drain = rate->was_cut;
    rate->was_cut = true;
    rate->is_guess = false;
    rate->grow_after = now + REST_AFTER_CUT;
    *queued = (struct delivery){0};
}

// A stream that uses little of its estimate says little about the link, and earns less.
static void grow(struct rate *rate)
{
    double seconds = fmin((double)rate->round.span / SECOND, 1);
    bool is_tried = speed_of(rate->round, rate->round.span) > rate->estimate / 4.0;
    set_estimate(rate, rate->estimate * pow(GROWTH, is_tried ? seconds : seconds / 3));
}

static void close_round(struct rate *rate, int ceiling, int64_t now)
{
    bool is_loaded = (double)rate->round.busy > FULL_LOAD * (double)rate->round.span;
    bool is_queueing = rate->round_trip > rate->base + QUEUEING;
    if (is_loaded && is_queueing) {
        // A few small frames wait for a busy viewer, and a lower bitrate would not shrink them.
        if (rate->round.crowd >= fmin(FULL_BITS, (double)rate->estimate * QUEUEING / SECOND))
            consider_cut(rate, ceiling, now);
    } else {
        rate->queued = (struct delivery){0};
        rate->was_cut = false;
        bool has_room = !is_loaded || rate->round_trip < rate->base + QUEUEING / 3;
        if (has_room && now >= rate->grow_after)
            grow(rate);
    }
    rate->round = (struct delivery){0};
}

// A link is at least as fast as it has carried a frame. If the first took long, that is all there
// is to go by. The viewer may only have been busy, though, so a quicker frame then corrects it.
static void guess(struct rate *rate, double bits, bool is_first)
{
    int64_t took = later(rate->round_trip - rate->base, MILLISECOND);
    double fitting = SHARE_OF_LINK * speed_of((struct delivery){bits}, took);
    if (is_first && took > QUEUEING && bits >= FULL_BITS) {
        set_estimate(rate, fitting);
        rate->is_guess = true;
        rate->round = (struct delivery){0};
    } else if (rate->is_guess) {
        set_estimate(rate, fmax(fitting, rate->estimate));
    }
}

bool rate_acknowledge(struct rate *rate, uint32_t sequence, int64_t held, int ceiling, int64_t now)
{
    uint32_t count = sequence - rate->acknowledged;
    if (count == 0 || count > in_flight(rate))
        return false;
    int64_t first_sent = now - rate_oldest_age(rate, now);
    int64_t last_sent = rate->flight[sequence % IN_FLIGHT_MAX].time;
    bool is_first = rate_is_untried(rate);
    int64_t previous = is_first ? first_sent : rate->last_arrival;
    int64_t arrival = later(now - held, later(last_sent, previous));

    // The link took these up when they had been sent and it was done with the ones before.
    rate->round.busy += later(arrival - later(first_sent + rate->base, previous), 0);
    rate->round.span += arrival - previous;
    rate->round.crowd = fmax(rate->round.crowd, (double)rate->bits_in_flight);
    while (rate->acknowledged != sequence) {
        int64_t bits = rate->flight[++rate->acknowledged % IN_FLIGHT_MAX].bits;
        rate->round.bits += (double)bits;
        rate->bits_in_flight -= bits;
    }
    rate->last_arrival = arrival;
    rate->round_trip = arrival - last_sent;
    rate->base = earlier(rate->base, rate->round_trip);
    guess(rate, (double)rate->flight[sequence % IN_FLIGHT_MAX].bits, is_first);
    if (rate->round.span >= ROUND)
        close_round(rate, ceiling, now);
    return true;
}

bool rate_start_probe(struct rate *rate, int64_t now)
{
    if (in_flight(rate))
        return false;
    bool is_due = rate->must_drain || now - rate->probe_sent >= PROBE_INTERVAL;
    rate->must_drain = false;
    if (!is_due || rate->is_probing)
        return false;
    rate->is_probing = true;
    rate->probe_sent = now;
    return true;
}

bool rate_finish_probe(struct rate *rate, int64_t now)
{
    if (!rate->is_probing)
        return false;
    rate->base = now - rate->probe_sent;
    rate->is_probing = false;
    return true;
}
