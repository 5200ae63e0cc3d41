// A way to get a desktop's frames. To add one, fill in a `struct source_type`, and list it in
// `enum source_kind` and in capture.c.
#pragma once

#include "base/limits.h"
#include "capture/capture.h"

// The cursor, put together from updates that each tell a part.
struct cursor_tracker {
    struct cursor cursor;
    int hotspot_x, hotspot_y;
    uint32_t pixels[CURSOR_MAX * CURSOR_MAX];
};

struct monitor_mode {
    int width, height;
    struct spa_fraction rate;
};

// What a desktop does not tell each new consumer again. It lives in a file that outlasts the
// engine.
struct source_history {
    uint64_t serial;          // of the node that this is about
    struct monitor_mode mode; // of its virtual monitor; zero where unknown
    struct cursor_tracker cursor;
};

// It outlives the source.
struct source_setup {
    struct pw_loop *loop;
    struct capture_options options;
    struct source_history *history;
    const struct capture_events *events;
    void *data;
};

// All calls come on the loop's thread, as must all events, but none from within `create`.
struct source_type {
    void *(*create)(const struct source_setup *setup, struct error *error);
    void (*destroy)(void *source);
    void (*renegotiate)(void *source);
    // The options have another size or rate.
    void (*reconfigure)(void *source);
    // Optional: the answer to the event `connect`. Takes the descriptor.
    void (*connect)(void *source, int fd);
};

extern const struct source_type pipewire_source;
