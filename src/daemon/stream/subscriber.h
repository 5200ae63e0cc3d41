// Whoever takes the picture subscribes: it says what it wants, and gets packets from a keyframe on.
// Subscribers of one kind with equal parameters share a stream.
#pragma once

#include "engine/protocol.h"

// Where a stream has to be shared between kinds, the later one sets its pace, as a rule.
enum subscriber_kind {
    SUBSCRIBER_GUEST,
    SUBSCRIBER_CONTROL, // a client with the keyboard
    SUBSCRIBER_OUTPUT,  // loses no frame, and has its bitrate whatever the links do
};

// What its link can take now. Of several subscribers, the later one counts.
enum flow {
    FLOW_PAUSED,
    FLOW_STALLED, // it has stopped answering, so its bitrate may no longer hold
    FLOW_BEHIND,  // frames are piling up: better encode none
    FLOW_UNTRIED, // no frame has arrived yet, so it may be of any speed
    FLOW_READY,
};

struct window {
    struct size size; // even, and one that can be encoded; 0x0: none
    double scale;     // 0: the desktop's stays
};

enum {
    DECODES_MAX = 16
};

// The formats that a client can decode.
struct codec_formats {
    bool any;
    int count;
    struct codec_format list[DECODES_MAX];
};

bool codec_formats_include(const struct codec_formats *codec_formats,
                           struct codec_format codec_format);

// The desktop's cursor, for a stream that is without it.
struct desktop_cursor {
    struct cursor_report report;
    uint64_t shape;   // changes when the bitmap or its hotspot does; 0: none has come yet
    uint32_t *pixels; // premultiplied, red in the low byte, no padding
};

// Embedded in its owner, who sets the first groups of members and calls subscriber_update after
// each change. It must not move while it is subscribed.
struct subscriber {
    char name[40]; // for the status
    enum subscriber_kind kind;
    struct stream_params params;
    // One of desktop_monitors. While it is not among those, it gets the configured one.
    monitor_name monitor;
    // If its own stream cannot be made, it may share one in any of these formats.
    struct codec_formats decodes;
    // It shares its stream with nobody, and has its bitrate whatever `[video]` says. A virtual
    // monitor that takes its window takes its rate too, and goes back afterwards.
    bool is_exclusive;

    int bitrate; // an output's own, or the most that a client's link takes; 0: `[video] bitrate`
    enum flow flow;
    int64_t keyframe_interval; // 0: no keyframes unasked
    double min_fps;            // even on a still screen
    // The client with control that was last active sets the stream's bitrate, and its window the
    // size of a virtual monitor.
    int64_t last_active;
    struct window window;

    // May unsubscribe itself. Not called for a raw stream.
    void (*packet)(void *data, const struct video_packet *packet);
    // Optional: there is no stream for it, and none to share. It may ask for other parameters.
    void (*refused)(void *data, const char *reason);
    // Optional: a new engine has started.
    void (*engine_started)(void *data);
    // Optional, and only while its stream is without the cursor: that has moved or changed. It
    // must not update or unsubscribe anybody.
    void (*cursor)(void *data, const struct desktop_cursor *cursor);
    void *data;

    // The streams' own.
    struct streams *streams; // NULL: it is not subscribed
    struct screen *screen;
    struct stream *stream;
    struct subscriber *next;
    struct stream_params asked; // as of the last update
    struct error refusal;       // why it shares a stream that is not what it asked for, or empty
    int64_t last_time;          // of its last packet
    bool awaits_keyframe;
};

// The parameters that `[video]` gives.
struct stream_params stream_params_from(const struct config *config);
bool stream_params_equal(const struct stream_params *a, const struct stream_params *b);

// Both may be repeated. Subscribing again is an update.
void subscribe(struct streams *streams, struct subscriber *subscriber);
void unsubscribe(struct subscriber *subscriber);

// The rest need it to be subscribed. New `params` or a new `monitor` move it to another stream.
void subscriber_update(struct subscriber *subscriber);

// Asking again before it has come costs nothing. Newcomers get five a second between them, and
// those that have fallen behind one.
void subscriber_request_keyframe(struct subscriber *subscriber, bool is_newcomer);
// These frames have not reached its decoder. Later ones will do without them: with no keyframe if
// the encoder can, which takes `params.references`.
void subscriber_invalidate(struct subscriber *subscriber, uint64_t first, uint64_t last);
// It has had to leave a packet out.
void subscriber_count_drop(struct subscriber *subscriber);

// Why it gets no packets, or NULL. It need not be subscribed.
const char *subscriber_refusal(const struct subscriber *subscriber);

// What its stream was made with, and the bitrate that its encoder is told.
const struct choice_report *subscriber_choice(const struct subscriber *subscriber);
int subscriber_bitrate(const struct subscriber *subscriber);

// The name of the monitor that it gets; empty if the desktop does not say, or there is none.
const char *subscriber_monitor(const struct subscriber *subscriber);
// Makes the places of the input that follows refer to that monitor. Returns false if that is not
// captured yet, so that the input had better be left out.
bool subscriber_aim_input(const struct subscriber *subscriber);
// NULL if its stream has the cursor in it, or the desktop has not told of one so far.
const struct desktop_cursor *subscriber_cursor(const struct subscriber *subscriber);
