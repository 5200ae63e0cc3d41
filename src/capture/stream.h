// One PipeWire stream, from its negotiation to each buffer.
#pragma once

#include "capture/capture.h"
#include "capture/cursor_tracker.h"

struct stream_setup {
    struct pw_loop *loop;
    struct pw_core *core;
    const struct capture_options *options;
    uint64_t serial; // of the node
    struct cursor_tracker *cursor;
    const struct dmabuf_kinds *dmabufs;
    const struct capture_events *events;
    void *data;

    // The link is up, and buffers may come.
    void (*started)(void *owner);
    // Comes before each update that has a frame.
    void (*pictured)(void *owner);
    // The stream has ended by itself. Destroy it later, not from within this call.
    void (*broken)(void *owner, const char *reason);
    // Likewise, but the node is still there, and another stream should work.
    void (*stalled)(void *owner);
    void *owner;
};

struct stream;

struct stream *stream_create(const struct stream_setup *setup, struct error *error);
void stream_destroy(struct stream *stream);

// Until it is destroyed, its buffers go back unread.
void stream_mute(struct stream *stream);

uint32_t stream_node_id(const struct stream *stream);
