// A way to get a desktop's frames. To add one, fill in a `struct source_type`, and list it in
// `enum source_kind` and in capture.c.
#pragma once

#include <pipewire/pipewire.h>

#include "base/error.h"
#include "base/limits.h"
#include "capture/target.h"
#include "picture/frame.h"

struct capture_options {
    struct capture_target target;
    bool cursor;
    struct spa_fraction fps; // a virtual monitor's refresh rate; others may send more
    bool deep;               // ten bits a channel, and HDR, are preferred
};

// What one buffer brought. Valid during the call alone: the buffer goes back right after.
struct capture_update {
    const struct frame *frame; // NULL when there is no picture in it
    const struct cursor *cursor;
    int64_t drawn, arrived; // `drawn` is the desktop's timestamp, when that makes sense
};

struct capture_events {
    // The node is there: which of the dmabufs that it offers should be taken? With none, or if the
    // desktop prefers, shared memory arrives. `accepted` starts empty.
    void (*negotiate)(void *data, uint64_t serial, const struct dmabuf_kinds *offered,
                      struct dmabuf_kinds *accepted);
    void (*update)(void *data, const struct capture_update *update);
    // The buffer is about to go away, or to change.
    void (*forget)(void *data, struct buffer *buffer);
    // Something in a buffer pointed outside its memory, and was left out.
    void (*refused)(void *data, const char *what);
    // No pictures are coming, for this reason.
    void (*waiting)(void *data, const char *reason);
    // A target with no name has gone. Nothing more follows.
    void (*lost)(void *data, const char *reason);
    void (*failed)(void *data, const struct error *error);
    // A restricted target needs a new connection. Answer with capture_connect.
    void (*connect)(void *data);
    // A new link to a PipeWire node has brought its first picture.
    void (*linked)(void *data);
};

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

extern const struct source_type pipewire_source, wayland_source, x11_source;
