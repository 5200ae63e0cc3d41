#include "daemon/moonlight/media/budget.h"

#include <math.h>

// The share of lost packets that is assumed at first, and at least.
#define FIRST_LOSS 0.05
#define LEAST_LOSS 0.01
// More than this comes from a queue that overflows.
#define MOST_LOSS 0.15
#define MEMORY 0.8
// Of a round trip, beyond the least: with losses, and without.
#define QUEUEING (30 * MILLISECOND)
#define HEAVY_QUEUEING (100 * MILLISECOND)

enum {
    // A packet's bytes on the wire that are not of the frame: IP, UDP, encryption and its header.
    OVERHEAD = 40 + 8 + 32 + 32,
    FEW_PACKETS = 100, // say little of the loss
    REVIEWS_BEFORE_GROWTH = 4,
    TOTAL_MIN = 500 * 1000
};

// Losses are nearly Poisson. A tenth at least is for Wi-Fi's bursts.
int parity_needed(int packets, double loss)
{
    double expected = packets * loss / (1 - loss);
    return (int)ceil(fmax(expected + 3.7 * sqrt(expected) + 1, packets / 10.0));
}

// Works out the encoder's part of the total. Changes of a few percent are not passed on.
static void divide(struct budget *budget)
{
    const struct announcement *asked = budget->asked;
    int piece = asked->packet_size - 16;
    double sound = 1.5 * (asked->sound.bitrate + 8.0 * 80 * 1000 / asked->sound.packet_ms);
    double pieces = fmax(budget->total - sound, budget->total / 2.0) / (8 * (piece + OVERHEAD));
    int in_block = clamp_int((int)(0.8 * pieces / fraction_value(asked->video.fps)), 1, 200);
    double bits =
        8 * pieces * piece * in_block / (in_block + parity_needed(in_block, budget->loss));
    if (bits < 0.98 * budget->bitrate || bits > 1.04 * budget->bitrate)
        budget->bitrate = max_int((int)bits, BITRATE_MIN);
}

void budget_init(struct budget *budget, const struct announcement *asked)
{
    *budget = (struct budget){
        .asked = asked,
        .total = asked->bitrate,
        .loss = FIRST_LOSS,
        .recent = {.packets = FEW_PACKETS, .lost_packets = FIRST_LOSS * FEW_PACKETS},
        .least_round_trip = NEVER,
        .calm_reviews = REVIEWS_BEFORE_GROWTH,
    };
    divide(budget);
}

static double loss_in(const struct tally *tally)
{
    return fmin(tally->lost_packets / fmax(tally->packets, FEW_PACKETS), 1);
}

// The review after a cut still sees what led to it. A queue that is draining needs no further cut.
static bool is_full(const struct budget *budget, int64_t round_trip, double sent)
{
    const struct tally *tally = &budget->tally;
    int64_t queueing = round_trip - budget->least_round_trip;
    bool has_queue = queueing > (tally->lost_packets ? QUEUEING : HEAVY_QUEUEING) &&
                     round_trip >= budget->last_round_trip && sent > budget->total / 4.0;
    return budget->calm_reviews > 0 && (has_queue || loss_in(tally) > MOST_LOSS ||
                                        (tally->lost_frames && budget->has_lost_frames));
}

void budget_review(struct budget *budget, int64_t round_trip)
{
    struct tally *tally = &budget->tally, *recent = &budget->recent;
    double sent = 8 * tally->bytes * SECOND / BUDGET_INTERVAL, total = budget->total;
    budget->least_round_trip = earlier(budget->least_round_trip, round_trip);
    if (is_full(budget, round_trip, sent)) {
        total = fmax(0.85 * fmin(total, sent * (1 - loss_in(tally))), total / 2);
        budget->calm_reviews = 0;
    } else if (++budget->calm_reviews > REVIEWS_BEFORE_GROWTH) {
        budget->calm_reviews = REVIEWS_BEFORE_GROWTH;
        total *= 1.05;
    }
    budget->total = (int)fmin(fmax(total, TOTAL_MIN), budget->asked->bitrate);

    recent->packets = MEMORY * recent->packets + tally->packets;
    recent->lost_packets = MEMORY * recent->lost_packets + tally->lost_packets;
    // A report can be lost too, and a frame of which nothing came has none.
    double loss = 1.2 * fmax(loss_in(recent), 0.7 * loss_in(tally));
    budget->loss = fmin(fmax(loss, LEAST_LOSS), MOST_LOSS);
    budget->has_lost_frames = tally->lost_frames;
    budget->last_round_trip = round_trip;
    *tally = (struct tally){0};
    divide(budget);
}
