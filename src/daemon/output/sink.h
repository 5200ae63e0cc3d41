// A sink is where an output's packets end: a raw stream, a container file, a server. Its calls
// block. `create` is the daemon's, and the others are made by the output's thread.
#pragma once

#include <stdatomic.h>

#include "base/clock.h"
#include "config/destinations.h"
#include "daemon/audio/packet.h"
#include "picture/video_packet.h"

// How long a push that is told to stop may go on writing what it has.
#define DRAIN_TIME SECOND
// A container learns how long a picture lasted only from the next, and may be cut off at any time.
#define CONTAINER_MIN_FPS 5.0

struct sink_settings {
    char destination[PATH_MAX];        // as in the config
    const struct container *container; // NULL: it is for a screenshot
    bool sound, aac;
    int channels; // of the sound; 0: output_set_channels will tell, before the first packet
    struct fraction fps;
    int bitrate; // only announced in a header
};

// What the failure of a sink's call means.
enum sink_fault {
    FAULT_FINAL,
    FAULT_PASSING,   // it is closed, and opened again after a pause
    FAULT_NO_READER, // the same, but nothing is wrong
    FAULT_READER_LEFT
};

// The first member of each sink's own struct.
struct sink {
    const struct sink_type *type;
    struct sink_settings settings;
    char name[PATH_MAX];       // fit to be shown; may change with a keyframe
    enum sink_fault fault;     // a call that fails may set it
    struct error past_trouble; // a trouble that it has got over, which the status goes on showing

    // The daemon uses these too.
    atomic_bool is_pipe;
    atomic_bool has_lost_file;   // one was deleted or truncated while it was written
    atomic_bool wants_keyframe;  // cleared by the daemon
    atomic_int bitrate;          // set by the daemon
    _Atomic struct fraction fps; // likewise
    _Atomic int64_t progress_at; // when a disk or reader last took bytes; 0: never
    _Atomic int64_t stopped_at;  // set by the daemon; 0: not yet
};

struct sink_type {
    size_t size;  // of its struct, which starts zeroed but for `type` and `settings`
    bool is_push; // each of its faults passes
    bool batches; // nobody waits for its bytes, so its thread need not wake for each frame

    // Sets `name`, and does nothing that could block.
    void (*create)(struct sink *sink);
    bool (*open)(struct sink *sink, struct error *error);
    // The first packet after `open` is a keyframe, as is the first after some were left out.
    bool (*video)(struct sink *sink, const struct video_packet *packet, struct error *error);
    // Optional.
    bool (*sound)(struct sink *sink, const struct sound_packet *packet, struct error *error);
    // Ten times a second, if all that came before `now` has been handed over.
    bool (*idle)(struct sink *sink, int64_t now, struct error *error);
    bool (*finish)(struct sink *sink, int64_t end, struct error *error); // not after a failure
    // Lets go of all that `open` has taken, also after a failure.
    void (*close)(struct sink *sink);
};

extern const struct sink_type raw_sink, screenshot_sink, file_sink, push_sink;

// A sink's name as it reads in a sentence.
static inline const char *sink_title(const char *name)
{
    return strcmp(name, "-") == 0 ? "standard output" : name;
}
