// The Video/Source node. Everything runs on the main thread: PipeWire's events are handled only
// inside the functions that wait, and a buffer may be gone after any of those.
#pragma once

#include <pipewire/pipewire.h>

#include "offer.h"
#include "sync.h"

// Times are nanoseconds of CLOCK_MONOTONIC.
#define SECOND INT64_C(1000000000)

struct source {
    const char *name;
    struct offer offer;
    struct pw_loop *loop;
    struct pw_context *context;
    struct pw_core *core;
    struct peers *peers;
    struct pw_stream *stream; // NULL until the first offer.
    struct spa_hook listener, core_listener;
    int awaited_sync;
    struct spa_source *alarm;
    bool input_waits;

    const struct memory *memory; // As negotiated, like the layout.
    struct layout layout;
    struct buffer buffers[MAX_BUFFERS];
    unsigned buffer_count;
    struct buffer *next;   // Back from PipeWire, but its release point is still to come.
    unsigned negotiations; // How many pools there have been.
    unsigned heard_epoch;  // The last in which the consumer has answered a cycle.
    uint64_t sequence;
    int events_due;  // Before the graph's cycle is over.
    int late_events; // that probes which were given up still owe
};

int64_t now(void);

void source_init(struct source *source, const char *name);
void source_finish(struct source *source);

// Creates the node, or renegotiates. A later offer must differ in size or format.
void source_offer(struct source *source, const struct offer *offer);

// Whether a consumer has taken the latest offer and runs.
bool source_streaming(const struct source *source);

// Hears all that PipeWire knows by now, such as that the last consumer has gone.
void source_catch_up(struct source *source);

// Handles events until the deadline. Returns false as soon as standard input can be read.
bool source_idle(struct source *source, int64_t deadline);

// Waits until the source streams. Returns false at the deadline.
bool source_wait(struct source *source, int64_t deadline);

// Takes a buffer that the consumer does not hold, as a compositor does. NULL when there is none.
struct buffer *source_take(struct source *source);

// Waits for a buffer that the consumer is sure to see. Returns NULL at the deadline.
struct buffer *source_take_surely(struct source *source, int64_t deadline);

// Hands the buffer over, and returns once it is in the consumer's queue.
void source_send(struct source *source, struct buffer *buffer, enum hold hold);
