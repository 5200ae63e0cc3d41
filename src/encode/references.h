// Which of the last frames an encoder may still predict from, when some never reached the decoder.
#pragma once

#include "encode/encoder.h"

struct references {
    int count; // of the frames that encoder and decoder keep: the newest, lost ones included
    bool is_h264;
    int period;                   // of H.264's frame_num; 0 where that does not matter
    uint64_t last_keyframe, next; // frames' numbers
    uint32_t usable;              // bit n is for the frame n before the newest
};

// Keeps as many frames as the options ask for and the codec's level allows, and one at least.
void references_init(struct references *references, const struct encoder_options *options);

// After each frame.
void references_add(struct references *references, uint64_t number, const struct packet *packet);

// Gives up the frames from number `first` on. False when only a keyframe can follow.
bool references_invalidate(struct references *references, uint64_t first);
