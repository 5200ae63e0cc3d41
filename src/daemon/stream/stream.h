// One stream as the daemon has it: its subscribers, the pace that suits them, and its packets on
// their way to them. For this folder alone.
#pragma once

#include "base/samples.h"
#include "daemon/stream/subscriber.h"
#include "daemon/stream/supervisor.h"

enum {
    STAGE_COUNT = 5
};

// The time that the latest frames took in each stage.
struct latency {
    struct samples stages[STAGE_COUNT];
};

void latency_add(struct latency *latency, const struct frame_times *times);
json_t *latency_to_json(const struct latency *latency);
json_t *skip_list_to_json(const struct skip_list *list);

struct stream {
    struct host *host;
    struct supervisor *supervisor; // its creator sets it
    struct stream_params params;
    uint32_t id;
    enum subscriber_kind kind; // of those that it was made for
    struct subscriber *subscribers;
    struct stream *next;
    bool is_exclusive;

    enum {
        STREAM_NEW,      // the engine has not been told of it
        STREAM_STARTING, // its next packet will be a keyframe
        STREAM_RUNNING,
        STREAM_REFUSED,
    } state;
    struct stream_pace pace;
    struct choice_report choice; // its route is empty until it has started
    struct error refusal;

    uint64_t next_number;
    bool keyframe_coming, due_for_newcomer;
    int64_t keyframe_due;      // 0: none is waiting for its turn
    int64_t last_keyframes[2]; // that were asked for by others, and by newcomers
    struct timer keyframe_timer;

    uint64_t encoded, dropped;
    struct latency latency;
};

#define EACH_SUBSCRIBER(each, stream) \
    for (struct subscriber * (each) = (stream)->subscribers; each; (each) = (each)->next)

static inline bool stream_is_open(const struct stream *stream)
{
    return stream->state == STREAM_STARTING || stream->state == STREAM_RUNNING;
}

struct stream *stream_create(struct host *host, const struct subscriber *first);
// Closes it in the engine. It has no subscribers left.
void stream_destroy(struct stream *stream);

void stream_add(struct stream *stream, struct subscriber *subscriber);
void stream_remove(struct stream *stream, struct subscriber *subscriber);

// These tell the engine.
void stream_open(struct stream *stream);
void stream_close(struct stream *stream);
// After a change to a subscriber or to the configured bitrate.
void stream_update_pace(struct stream *stream);

void stream_request_keyframe(struct stream *stream, bool for_newcomer);
void stream_force_keyframe(struct stream *stream);

// Hands a REPORT_PACKET to the subscribers.
void stream_deliver(struct stream *stream, const struct report *report);

json_t *stream_to_json(const struct stream *stream);
