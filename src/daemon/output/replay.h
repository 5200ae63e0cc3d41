// The last seconds of picture and sound, kept as packets so that they can be saved after the fact.
#pragma once

#include "daemon/output/feed.h"

// It must not move.
struct replay {
    struct host *host;
    struct subscriber video;
    // Stereo is always kept, so that a sink that comes or goes takes no sound with it.
    struct audio_subscriber *sound, *surround;
    int channels;           // of the sink; `surround` is for more than 2
    int64_t channels_since; // when that last changed
    int64_t length;         // that is wanted; 0: it is off
    struct queue packets;   // from a keyframe on
    int64_t last_time;      // of a frame
};

void replay_init(struct replay *replay, struct host *host);
void replay_finish(struct replay *replay);
void replay_configure(struct replay *replay, const struct config *config);

// An output that writes what is kept now, and has been stopped. NULL after a failure.
struct output *replay_save(struct replay *replay, const char *path, struct error *error);

json_t *replay_describe(const struct replay *replay); // a new reference
