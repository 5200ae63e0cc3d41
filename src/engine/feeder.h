// The capture thread's work: each update is painted into a slot and handed to the encode thread.
// What cannot be stepped around ends the process, with a report to the daemon.
#pragma once

#include "capture/capture.h"
#include "engine/encode_loop.h"
#include "engine/ladder.h"
#include "engine/uplink.h"
#include "share/retained.h"

struct feeder {
    const struct config *config;
    struct uplink *uplink;
    struct pace pace;
    struct ladder ladder;
    struct encode_loop *encoding;        // NULL until a first frame has gone through the chain
    struct retained *retained;           // for readers of shared frames
    const struct capture_update *update; // that is being painted
};

// Proves the encoder. The arguments outlive the feeder. A probe needs no `retained`.
void feeder_init(struct feeder *feeder, const struct engine_start *start, struct uplink *uplink,
                 struct retained *retained);
void feeder_finish(struct feeder *feeder);

// Picks a route for this offer. What to ask of the source is then in `ladder.accepted`.
void feeder_negotiate(struct feeder *feeder, const struct dmabuf_kinds *offered);
void feeder_report_pick(struct feeder *feeder);

// Returns false if the source has to be asked for another kind of buffer.
bool feeder_take(struct feeder *feeder, const struct capture_update *update);
void feeder_forget(struct feeder *feeder, struct buffer *buffer);

// When to call feeder_recheck, or NEVER: see converter_deadline.
int64_t feeder_deadline(const struct feeder *feeder);
void feeder_recheck(struct feeder *feeder);

// Ends the encode thread. The next frame starts another, with a keyframe.
void feeder_pause(struct feeder *feeder);

void feeder_request_keyframe(struct feeder *feeder);
void feeder_set_pace(struct feeder *feeder, const struct pace *pace);

// Ends the process if the encoder has hung.
void feeder_check(struct feeder *feeder);
