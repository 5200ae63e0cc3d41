// While frames queue, they arrive at exactly the link's speed. So a link that stays full is
// measured, and the bitrate falls below that in one step. Otherwise the bitrate creeps up, but
// never far past what the link has been seen to carry.
//
// A probe, sent while nothing is in flight, measures the round trip without a queue. Frames cannot:
// on a slow link, a large one takes long even then.
//
// The quickest frame of a round tells a queue from packet loss. A queue delays every frame, and a
// retransmission only a few.
#include "daemon/client/link.h"

#include <math.h>

#include "base/limits.h"

// Delays beyond the idle round trip. Skipping costs a keyframe, so it starts only at FAR_BEHIND.
#define QUEUEING (30 * MILLISECOND)
#define BEHIND (60 * MILLISECOND)
#define FAR_BEHIND (250 * MILLISECOND)
#define STALLED SECOND

#define ROUND (100 * MILLISECOND)
#define PROBE_INTERVAL SECOND

// What it takes to believe that a link is full, and has not just stalled under a few small frames.
// BBR all but stops for 200 ms every ten seconds, to measure the round trip.
#define FULL_FOR (500 * MILLISECOND)
#define FULL_BITS 64000.0
#define FULL_LOAD 0.85

#define SHARE_OF_LINK 0.8
#define DEEPEST_CUT 8.0
#define REST_AFTER_CUT SECOND
#define GROWTH 1.5 // in a second
#define HEADROOM 1.2
// Links let a burst through at once, so a frame's time says little unless it is well over this.
#define BURST (2 * MILLISECOND)

enum {
    // The frames that may be on their way through the engine when it is told to hold.
    OVERDRAFT_MAX = 4
};

void link_init(struct link *link)
{
    *link = (struct link){.bitrate = BITRATE_MAX};
}

static uint32_t in_flight(const struct link *link)
{
    return link->sent - link->acknowledged;
}

int64_t link_oldest_age(const struct link *link, int64_t now)
{
    return in_flight(link) ? now - link->flight[(link->acknowledged + 1) % IN_FLIGHT_MAX].time : 0;
}

// The delay that frames have met already, or that the bitrate says they will meet.
static int64_t backlog(const struct link *link, int64_t now)
{
    int64_t to_deliver = (int64_t)((double)link->bits_in_flight / link->bitrate * SECOND);
    return later(link_oldest_age(link, now), to_deliver) - link->base;
}

int link_estimate(const struct link *link, int ceiling)
{
    return link->is_measured ? (int)fmin(link->capacity, BITRATE_MAX) : ceiling;
}

bool link_is_untried(const struct link *link)
{
    return !link->last_arrival;
}

bool link_is_behind(const struct link *link, int64_t now)
{
    return backlog(link, now) > BEHIND || (link->must_drain && in_flight(link)) ||
           in_flight(link) >= IN_FLIGHT_MAX - OVERDRAFT_MAX;
}

bool link_is_stalled(const struct link *link, int64_t now)
{
    return link_oldest_age(link, now) - link->base > STALLED && now - link->last_arrival > STALLED;
}

bool link_must_skip(const struct link *link, int64_t now)
{
    return in_flight(link) == IN_FLIGHT_MAX ||
           (link->overdraft >= OVERDRAFT_MAX &&
            backlog(link, now) > FAR_BEHIND + link->keyframe_time);
}

uint32_t link_send(struct link *link, size_t size, bool is_keyframe, int64_t now)
{
    link->overdraft = link_is_behind(link, now) ? link->overdraft + 1 : 0;
    if (!link->overdraft && (int32_t)(link->acknowledged - link->keyframe) >= 0)
        link->keyframe_time = 0;
    if (is_keyframe && link->capacity) {
        link->keyframe = link->sent + 1;
        link->keyframe_time =
            (int64_t)fmin(8 * (double)size / link->capacity * SECOND, (double)STALLED);
    }
    link->sent++;
    link->flight[link->sent % IN_FLIGHT_MAX].time = now;
    link->flight[link->sent % IN_FLIGHT_MAX].bits = 8 * (int64_t)size;
    link->bits_in_flight += 8 * (int64_t)size;
    return link->sent;
}

static double speed_of(struct delivery delivery, int64_t duration)
{
    return delivery.bits * SECOND / (double)duration;
}

static void set_bitrate(struct link *link, double bitrate)
{
    link->bitrate = (int)fmin(fmax(bitrate, BITRATE_MIN), BITRATE_MAX);
}

static void consider_cut(struct link *link, int ceiling, int64_t now)
{
    struct delivery *queued = &link->queued;
    queued->bits += link->round.bits;
    queued->span += link->round.span;
    queued->busy += link->round.busy;
    if (queued->span < FULL_FOR || queued->bits < FULL_BITS)
        return;
    double lowest = min_int(link->bitrate, ceiling) / DEEPEST_CUT;
    link->capacity = fmax(speed_of(*queued, queued->busy), lowest / SHARE_OF_LINK);
    link->is_measured = true;
    set_bitrate(link, fmin(SHARE_OF_LINK * link->capacity, link->bitrate));
    // If the last cut has not helped, the idle round trip may have grown: measure it again.
    link->must_drain = link->was_cut;
    link->was_cut = true;
    link->is_guess = false;
    link->grow_after = now + REST_AFTER_CUT;
    *queued = (struct delivery){0};
}

// A stream that uses little of its bitrate says little about the link, so it grows more slowly.
static void grow(struct link *link)
{
    double seconds = fmin((double)link->round.span / SECOND, 1);
    bool is_tried = speed_of(link->round, link->round.span) > link->bitrate / 4.0;
    double grown = link->bitrate * pow(GROWTH, is_tried ? seconds : seconds / 3);
    link->capacity = fmax(link->capacity, speed_of(link->round, link->round.span));
    set_bitrate(link, fmax(fmin(grown, HEADROOM * link->capacity), link->bitrate));
}

static void close_round(struct link *link, int ceiling, int64_t now)
{
    bool is_loaded = (double)link->round.busy > FULL_LOAD * (double)link->round.span;
    bool is_queueing = link->round.quickest > link->base + QUEUEING;
    if (is_loaded && is_queueing) {
        // A few small frames wait for a busy client, and a lower bitrate would not shrink them.
        if (link->round.crowd >= fmin(FULL_BITS, (double)link->bitrate * QUEUEING / SECOND))
            consider_cut(link, ceiling, now);
    } else {
        link->queued = (struct delivery){0};
        link->was_cut = false;
        bool has_room = !is_loaded || link->round.quickest < link->base + QUEUEING / 3;
        if (has_room && now >= link->grow_after)
            grow(link);
    }
    link->round = (struct delivery){0};
}

// A link is at least as fast as it has carried a frame. If the first took long, that is all there
// is to go by. The client may only have been busy, though, so a quicker frame then corrects it.
static void guess(struct link *link, double bits, bool is_first)
{
    int64_t took = link->round_trip - earlier(link->base, link->shortest);
    double speed = speed_of((struct delivery){bits}, took + BURST);
    double fitting = SHARE_OF_LINK * speed;
    link->capacity = fmax(link->capacity, speed);
    link->is_measured |= bits >= FULL_BITS;
    if (is_first && took > QUEUEING && bits >= FULL_BITS) {
        set_bitrate(link, fitting);
        link->is_guess = true;
        link->round = (struct delivery){0};
    } else if (link->is_guess) {
        set_bitrate(link, fmax(fitting, link->bitrate));
    }
}

bool link_acknowledge(struct link *link, uint32_t sequence, int64_t held, int ceiling, int64_t now)
{
    uint32_t count = sequence - link->acknowledged;
    if (count == 0 || count > in_flight(link))
        return false;
    int64_t first_sent = now - link_oldest_age(link, now);
    int64_t last_sent = link->flight[sequence % IN_FLIGHT_MAX].time;
    bool is_first = link_is_untried(link);
    int64_t previous = is_first ? first_sent : link->last_arrival;
    int64_t arrival = later(now - held, later(last_sent, previous));

    // The link began on these frames once they were sent and the earlier ones were through.
    link->round.busy += later(arrival - later(first_sent + link->base, previous), 0);
    link->round.span += arrival - previous;
    link->round.crowd = fmax(link->round.crowd, (double)link->bits_in_flight);
    while (link->acknowledged != sequence) {
        int64_t bits = link->flight[++link->acknowledged % IN_FLIGHT_MAX].bits;
        link->round.bits += (double)bits;
        link->bits_in_flight -= bits;
    }
    link->last_arrival = arrival;
    link->round_trip = arrival - last_sent;
    link->base = earlier(link->base, link->round_trip);
    if (!link->round.quickest || link->round_trip < link->round.quickest)
        link->round.quickest = link->round_trip;
    guess(link, (double)link->flight[sequence % IN_FLIGHT_MAX].bits, is_first);
    if (link->round.span >= ROUND)
        close_round(link, ceiling, now);
    return true;
}

bool link_start_probe(struct link *link, int64_t now)
{
    if (in_flight(link))
        return false;
    bool is_due = link->must_drain || now - link->probe_sent >= PROBE_INTERVAL;
    link->shortest = link->must_drain ? 0 : link->shortest;
    link->must_drain = false;
    if (!is_due || link->is_probing)
        return false;
    link->is_probing = true;
    link->probe_sent = now;
    return true;
}

bool link_finish_probe(struct link *link, int64_t now)
{
    if (!link->is_probing)
        return false;
    link->base = now - link->probe_sent;
    link->shortest = link->shortest ? earlier(link->shortest, link->base) : link->base;
    link->is_probing = false;
    return true;
}
