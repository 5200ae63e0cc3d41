// One recording or push: a sink with a thread and a backlog of its own, so that a slow disk, reader
// or server holds up nothing else. All calls are the daemon's.
#pragma once

#include <jansson.h>

#include "daemon/output/sink.h"
#include "daemon/output/stored_packet.h"

enum output_state {
    OUTPUT_CONNECTING,
    OUTPUT_STARTING, // it waits for its first keyframe
    OUTPUT_WRITING,
    OUTPUT_SKIPPING,
    OUTPUT_INTERRUPTED, // a recording has failed, and is tried again
    OUTPUT_CLOSED,      // its reader has left; this and the next are final
    OUTPUT_FAILED
};

struct output;

// It opens its sink on its own thread, and logs its troubles itself. With an excerpt, which it
// takes, it starts stopped and writes only that.
struct output *output_create(const struct sink_settings *settings, struct excerpt *excerpt);

// A stopped output writes what it holds, and ends its file or connection.
void output_stop(struct output *output);
// Waits until that time at most, and says whether its thread has ended.
bool output_join(struct output *output, int64_t until);
// When to give up on a stopped one. It moves on with each sign of progress.
int64_t output_deadline(const struct output *output);
// Returns false for a recording that lacks something. One whose thread has not been joined keeps
// its memory until we exit.
bool output_destroy(struct output *output);

const struct sink_settings *output_settings(const struct output *output);
// Whether it can go on under these settings.
bool output_fits(const struct output *output, const struct sink_settings *wanted);
enum output_state output_state(struct output *output);
json_t *output_describe(struct output *output); // a new reference

// Both copy the packet. False: the frame was dropped, because the output has fallen behind
// or its disk has failed.
bool output_video(struct output *output, const struct video_packet *packet);
void output_sound(struct output *output, const struct sound_packet *packet);

// A header names the sound's channels, so nothing is written until they are known. Only the first
// call counts. Sound with another number of them is left out.
void output_set_channels(struct output *output, int channels);

bool output_has_written(const struct output *output);
// Its failure has been told to whoever asked for it, and is not to count at the exit.
void output_excuse(struct output *output);
void output_set_rates(struct output *output, int bitrate, struct fraction fps);

// Each time that no encoder can make its stream counts as a failure.
void output_note_stream(struct output *output, bool is_refused);

// True when the output is new, has caught up or needs a new file. The caller must then request a
// keyframe, as it may not be true again.
bool output_wants_keyframe(struct output *output);
