// One stream's encode thread, and the mailbox through which the capture thread hands it slots. The
// newest frame wins: one that is replaced before it was taken is counted as dropped.
//
// The thread also starts and stops its encoder, which is slow, so that other streams go on
// meanwhile. All calls are the capture thread's.
#pragma once

#include "engine/chain.h"
#include "engine/protocol.h"

struct encode_loop_options {
    struct chain *chain;          // has its canvas by the start; outlives the loop
    const struct command *stream; // as it was opened, with its present pace and next number
    // Called on the thread when it has started, failed to start, or stopped.
    void (*wake)(void *data);
    void *data;
};

enum loop_state {
    LOOP_STARTING,
    LOOP_RUNNING,
    LOOP_STOPPING,
    LOOP_ENDED // it could not start, or has stopped
};

struct encode_loop;

struct encode_loop *encode_loop_create(const struct encode_loop_options *options);
// Stops it after a frame that is still waiting. Returns the number of the stream's next frame.
uint64_t encode_loop_destroy(struct encode_loop *loop);

// Returns a slot that the encoder will not touch until it has been published. Never waits.
int encode_loop_claim(struct encode_loop *loop);
void encode_loop_publish(struct encode_loop *loop, const struct region *changed,
                         const struct frame_times *times);

// Once a picture has been published. `choice` is reported if that goes through the encoder.
void encode_loop_start(struct encode_loop *loop, const struct choice_report *choice);
void encode_loop_wait_for_start(struct encode_loop *loop);
// Does not wait, and encodes nothing more.
void encode_loop_stop(struct encode_loop *loop);

enum loop_state encode_loop_state(struct encode_loop *loop);
// Why it could not start, once it has ended.
const struct error *encode_loop_failure(const struct encode_loop *loop);

// COMMAND_PACE, COMMAND_KEYFRAME or COMMAND_INVALIDATE.
void encode_loop_obey(struct encode_loop *loop, const struct command *command);
