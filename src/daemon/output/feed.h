// Keeps one output subscribed to the picture and the sound, for as long as it can take them.
#pragma once

#include "daemon/output/output.h"
#include "daemon/stream/host.h"
#include "daemon/stream/subscriber.h"

// It must not move.
struct feed {
    struct host *host;
    struct output *output;   // NULL: none
    enum output_state state; // as of the last tending
    struct subscriber video;
    struct audio_subscriber *sound;
    int sound_channels;     // of that
    int64_t first_frame_at; // 0: none yet
};

// The name is its subscriber's.
void feed_init(struct feed *feed, struct host *host, const char *name);
void feed_finish(struct feed *feed);

// An output that fits the destination goes on. One that cannot start takes its place all the same,
// as one that has failed. An empty destination leaves none.
void feed_configure(struct feed *feed, const struct config *config, const char *destination,
                    const struct video_overrides *overrides);
// Hands the output over, with nothing more to come.
struct output *feed_take_output(struct feed *feed);

bool feed_is_alive(const struct feed *feed);
// Some ten times a second, while it is alive.
void feed_tend(struct feed *feed);
json_t *feed_describe(const struct feed *feed); // a new reference

// For whatever else takes the stream of a recording or a push.
void feed_ask_for_video(struct subscriber *video, const struct config *config,
                        const struct video_overrides *overrides);
struct sink_settings feed_sink_settings(const struct config *config, const char *destination,
                                        const struct video_overrides *overrides);
