// While frames queue, they arrive at exactly the link's speed. So a link that stays full is
// measured, and the estimate falls below that in one step. Otherwise the estimate creeps up.
#include "web/rate.h"

#include <math.h>

#include "base/limits.h"

// Delays beyond the shortest round trip. Skipping costs a keyframe, so it sits out a hiccup.
#define QUEUEING (30 * MILLISECOND)
#define BEHIND (60 * MILLISECOND)
#define FAR_BEHIND (250 * MILLISECOND)

#define ROUND (100 * MILLISECOND)
// The shortest round trip is forgotten after one to two of these, as routes change.
#define PERIOD (3 * SECOND)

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

static int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

void rate_init(struct rate *rate)
{
    *rate = (struct rate){.estimate = BITRATE_MAX, .shortest = {NEVER, NEVER}};
}

static int64_t base_delay(const struct rate *rate)
{
    int64_t shortest = earlier(rate->shortest[0], rate->shortest[1]);
    return shortest == NEVER ? 0 : shortest;
}

static uint32_t in_flight(const struct rate *rate)
{
    return rate->sent - rate->acknowledged;
}

int64_t rate_oldest_age(const struct rate *rate, int64_t now)
{
    return in_flight(rate) ? now - rate->flight[(rate->acknowledged + 1) % IN_FLIGHT_MAX].time : 0;
}

bool rate_is_behind(const struct rate *rate, int64_t now)
{
    return rate_oldest_age(rate, now) > base_delay(rate) + BEHIND ||
           in_flight(rate) >= IN_FLIGHT_MAX - OVERDRAFT_MAX;
}

bool rate_must_skip(const struct rate *rate, int64_t now)
{
    return in_flight(rate) == IN_FLIGHT_MAX ||
           (rate->overdraft >= OVERDRAFT_MAX &&
            rate_oldest_age(rate, now) > base_delay(rate) + FAR_BEHIND);
}

uint32_t rate_send(struct rate *rate, size_t size, int64_t now)
{
    rate->overdraft = rate_is_behind(rate, now) ? rate->overdraft + 1 : 0;
    rate->sent++;
    rate->flight[rate->sent % IN_FLIGHT_MAX].time = now;
    rate->flight[rate->sent % IN_FLIGHT_MAX].size = size;
    return rate->sent;
}

static void note_round_trip(struct rate *rate, int64_t round_trip, int64_t now)
{
    if (now - rate->period_start > PERIOD) {
        rate->period_start = now;
        rate->shortest[1] = rate->shortest[0];
        rate->shortest[0] = NEVER;
    }
    rate->shortest[0] = earlier(rate->shortest[0], round_trip);
    rate->round_trip = round_trip;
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
    bool is_queueing = rate->round_trip > base_delay(rate) + QUEUEING;
    if (is_loaded && is_queueing) {
        consider_cut(rate, ceiling, now);
    } else {
        rate->queued = (struct delivery){0};
        if (!is_loaded && now >= rate->grow_after)
            grow(rate);
    }
    rate->round = (struct delivery){0};
}

bool rate_acknowledge(struct rate *rate, uint32_t sequence, int64_t held, int ceiling, int64_t now)
{
    uint32_t count = sequence - rate->acknowledged;
    if (count == 0 || count > in_flight(rate))
        return false;
    int64_t first_sent = now - rate_oldest_age(rate, now);
    int64_t last_sent = rate->flight[sequence % IN_FLIGHT_MAX].time;
    int64_t previous = rate->last_arrival ? rate->last_arrival : first_sent;
    int64_t arrival = later(now - held, later(last_sent, previous));

    // The link took these up when they had been sent and it was done with the ones before.
    rate->round.busy += later(arrival - later(first_sent + base_delay(rate), previous), 0);
    rate->round.span += arrival - previous;
    while (rate->acknowledged != sequence)
        rate->round.bits += 8 * (double)rate->flight[++rate->acknowledged % IN_FLIGHT_MAX].size;
    rate->last_arrival = arrival;
    note_round_trip(rate, arrival - last_sent, now);
    if (rate->round.span >= ROUND)
        close_round(rate, ceiling, now);
    return true;
}
