// One recording or push: a sink with a thread and a backlog of its own, so that a slow disk, reader
// or server holds up nothing else. All calls are the daemon's.
#pragma once

#include <jansson.h>

#include "output/sink.h"

enum output_state {
    OUTPUT_CONNECTING,
    OUTPUT_STARTING, // it waits for its first keyframe
    OUTPUT_WRITING,
    OUTPUT_SKIPPING,
    OUTPUT_CLOSED, // its reader has left; this and the next are final
    OUTPUT_FAILED
};

struct output;

// Makes an output even when it fails: one that is OUTPUT_FAILED. Later troubles it logs itself.
bool output_create(struct output **made, const struct sink_settings *settings, struct error *error);

// It writes what it holds, and ends its file or connection.
void output_stop(struct output *output);
// Frees a stopped output if its thread ends by `deadline`, and says whether it did.
bool output_destroy(struct output *output, int64_t deadline);
// For one that is stuck in the kernel. It keeps its memory until we exit.
void output_abandon(struct output *output);

const struct sink_settings *output_settings(const struct output *output);
enum output_state output_state(struct output *output);
json_t *output_describe(struct output *output); // a new reference

// Both copy the packet. False: the frame was dropped, because the output has fallen behind.
bool output_video(struct output *output, const struct video_packet *packet);
void output_sound(struct output *output, const struct sound_packet *packet);

// It is new, or has caught up. Each yes is to be passed on.
bool output_wants_keyframe(struct output *output);
