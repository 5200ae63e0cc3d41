// The encode thread, and the mailbox through which the capture thread hands it slots. The newest
// frame wins: one that is replaced before it was taken is counted as dropped.
//
// All calls are the capture thread's.
#pragma once

#include "engine/chain.h"
#include "engine/uplink.h"

struct encode_loop;

// The chain's encoder is running, and slot 0 holds the first picture. That is encoded before this
// returns, so that a failure can still be laid at the encoder's door.
struct encode_loop *encode_loop_create(struct chain *chain, struct uplink *uplink, double fps,
                                       const struct pace *pace, const struct region *whole,
                                       const struct frame_times *times, struct error *error);

// Encodes a frame that is still waiting, first.
void encode_loop_destroy(struct encode_loop *loop);

// Returns a slot that the encoder will not touch until it has been published. Never waits.
int encode_loop_claim(struct encode_loop *loop);
void encode_loop_publish(struct encode_loop *loop, const struct region *changed,
                         const struct frame_times *times);

void encode_loop_request_keyframe(struct encode_loop *loop);
void encode_loop_set_pace(struct encode_loop *loop, const struct pace *pace);

// How long the encoder has been at its current frame; 0 when it has none.
int64_t encode_loop_busy_for(struct encode_loop *loop);
