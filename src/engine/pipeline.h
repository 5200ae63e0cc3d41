// The capture thread's work: each update is painted into a slot and handed to the encode thread.
// What cannot be stepped around ends the process, with a report to the daemon.
#pragma once

#include "capture/capture.h"
#include "engine/uplink.h"

struct pipeline;

// Proves the encoder. `start` and `uplink` outlive the pipeline.
struct pipeline *pipeline_create(struct pw_loop *loop, const struct engine_start *start,
                                 struct uplink *uplink);
void pipeline_destroy(struct pipeline *pipeline);

void pipeline_obey(struct pipeline *pipeline, const struct order *order);

// Ends the process if the encoder has hung.
void pipeline_check(struct pipeline *pipeline);
