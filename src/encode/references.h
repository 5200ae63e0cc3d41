// Which of the last frames an encoder may still predict from, when some never reached the decoder.
//
// H.264 counts its frames in `frame_num`, which wraps. FFmpeg's decoder misses a wrap that falls on
// a lost frame, takes the frames after it for old ones, and shows none for a whole round. So only
// a keyframe mends such a loss, and the longer the count is, the rarer that is.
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

// Numbers an H.264 stream's frames anew: with a longer frame_num, or around frames that are put in
// between. The stream has at most 8 bits there, and every frame is a reference. It starts zeroed
// but for `widens`. Free `bytes`.
struct renumberer {
    bool widens; // frame_num by a byte
    uint8_t *bytes;
    size_t capacity;
    int bits;                 // of the encoder's own frame_num
    uint32_t frames, repeats; // since the keyframe; the first includes the second
};

// Give it each of the encoder's packets. It may point that at a copy.
void renumber(struct renumberer *renumberer, struct packet *packet);

// The next frame, as one in which every macroblock is skipped. Only for a stream with CAVLC, one
// reference, no weights, deblocking controls and pic_order_cnt_type 2.
struct packet renumber_add_repeat(struct renumberer *renumberer, int macroblocks);
