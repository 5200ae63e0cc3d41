// Picks each frame's H.264 quantiser from its budget and how much of it changed.
//
// A screen is still most of the time, so the aim is a steady quality, and not a steady rate: bits
// are spent only on what changes, and quality drops only when the budget does not allow it.
#pragma once

#include "encode/encoder.h"

enum {
    QP_SHARP = 14,
    QP_MOVING = 20,
    QP_WORST = 51,
    QP_PER_HALVING = 6 // of the bits, roughly
};

struct quantiser {
    int64_t pixels;
    int finest;   // while things move: QP_MOVING, unless the encoder lowers it
    int qp;       // of the last frame
    int64_t area; // that changed in it; 0 for a keyframe
    int settled;  // that most of the picture has been given
    // What a pixel would cost at quantiser 0, in bits, going by the last frame of each kind.
    double key_cost, change_cost;
};

void quantiser_init(struct quantiser *quantiser, const struct slot_format *format);
int quantiser_choose(const struct quantiser *quantiser, const struct encode_job *job);
void quantiser_learn(struct quantiser *quantiser, const struct encode_job *job, int qp,
                     size_t bytes);
