// A consumer takes the stream: the outputs, the viewers, the readers of shared frames. Each says
// what it demands, and the daemon finds one stream that serves them all. Every call, in either
// direction, is made on the daemon's loop and must not block.
#pragma once

#include <jansson.h>
#include <systemd/sd-event.h>

#include "config/config.h"
#include "consumer/packets.h"

// All zero: nothing.
struct demand {
    bool frames;  // an engine must capture
    bool packets; // and encode
    bool sound;

    bool as_configured; // the wishes below are ignored, whoever has them
    bool seekable;      // a keyframe every few seconds in motion, a few frames a second when still
    bool steady;        // frames at the configured rate, and keyframes, on a still screen too

    // Wishes.
    bool hold;                // it can take no packet now; frames are skipped while all say so
    bool thrifty;             // its link may be slow; while all say so, small keyframes alone
    int bitrate;              // less than the configured one will do; 0: no wish
    struct size monitor_size; // for a virtual monitor; 0x0: no wish
    float monitor_scale;      // goes with that size
    struct coding coding;     // granted while it is the only consumer; depth 0: no wish
};

struct desktop;

// What the daemon does for its consumers. None of these calls back into a consumer, except that
// `status` has each `describe` itself, and `ended` asks each whether it `is_configured`.
struct consumer_host {
    sd_event *loop;
    const char *instance;
    struct desktop *desktop;
    void *data;

    void (*demand_changed)(void *data);
    // Those that are new get five a second between them, and those that have fallen behind one.
    void (*want_keyframe)(void *data, bool is_new);
    void (*count_drop)(void *data);
    // The consumer has lost its last output and said why. Unless another consumer is configured,
    // the daemon exits, with 1 if `failed`.
    void (*ended)(void *data, bool failed);
    json_t *(*status)(void *data); // a new reference
    // Hands a reader of shared frames to the engine, if there is one. The descriptor is lent.
    void (*pass_reader)(void *data, int fd);
};

// The first member of each consumer's own struct.
struct consumer {
    const struct consumer_type *type;
};

struct consumer_type {
    // It starts with nothing configured. `host` outlives it.
    struct consumer *(*create)(const struct consumer_host *host);
    void (*destroy)(struct consumer *consumer);

    // What is set as before goes on without a break. After a failure nothing has changed.
    bool (*configure)(struct consumer *consumer, const struct config *config, struct error *error);
    // Whether it takes the stream, or may come to: a listening socket counts.
    bool (*is_configured)(struct consumer *consumer);
    struct demand (*demand)(struct consumer *consumer);
    // Adds its own fields to the status object.
    void (*describe)(struct consumer *consumer, json_t *status);

    // The rest are optional. Packets come whether or not this consumer has demanded them.
    // `check` refuses, before any consumer is touched, a reload that `configure` would refuse.
    bool (*check)(struct consumer *consumer, const struct config *config, struct error *error);
    void (*video)(struct consumer *consumer, const struct video_packet *packet);
    void (*sound)(struct consumer *consumer, const struct sound_packet *packet);
    void (*engine_started)(struct consumer *consumer);
    void (*state_changed)(
        struct consumer *consumer); // the state, its detail, the route or the encoder
};
