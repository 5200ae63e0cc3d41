// Joins the capture to the feeder, and carries out the daemon's orders. On the capture thread.
#pragma once

#include "capture/capture.h"
#include "engine/uplink.h"

struct pipeline;

// Proves the encoder. `start` and `uplink` outlive the pipeline.
struct pipeline *pipeline_create(struct pw_loop *loop, const struct engine_start *start,
                                 struct uplink *uplink);
void pipeline_destroy(struct pipeline *pipeline);

// Reports what a pipeline would pick, without capturing anything.
void pipeline_probe(const struct engine_start *start, struct uplink *uplink);

// Takes `fd`, the descriptor that came with the order.
void pipeline_obey(struct pipeline *pipeline, const struct order *order, int fd);

// Ends the process if the encoder, or a copy for readers, has hung.
void pipeline_check(struct pipeline *pipeline);
