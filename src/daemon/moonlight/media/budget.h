// Divides the bitrate that a client asks for between the picture, its parity and the sound, by the
// losses that the client reports. Scattered loss, as on Wi-Fi, is met with parity. Only a link that
// is full gets less in all. It reads no clock.
#pragma once

#include "base/clock.h"
#include "daemon/moonlight/request.h"

#define BUDGET_INTERVAL (500 * MILLISECOND)

struct budget {
    const struct announcement *asked;
    int total;   // in bits a second, on the wire
    int bitrate; // the encoder's part of that
    double loss; // the share of packets that parity is made for

    // Since the last review. Its owner counts these.
    struct tally {
        double packets, lost_packets; // without parity
        double bytes;                 // of all that was sent for the picture
        int lost_frames;
    } tally;

    struct tally recent;  // in which older reviews count less
    bool has_lost_frames; // before the last review
    int64_t least_round_trip, last_round_trip;
    int calm_reviews; // since the link was last full
};

// `asked` outlives it.
void budget_init(struct budget *budget, const struct announcement *asked);
// Every BUDGET_INTERVAL.
void budget_review(struct budget *budget, int64_t round_trip);

// How many packets of parity get a block of this many through, but for about one time in 10000.
int parity_needed(int packets, double loss);
