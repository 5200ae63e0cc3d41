// One PipeWire stream, from its negotiation to each buffer.
#pragma once

#include "capture/pipewire/node.h"

enum pipewire_stream_event {
    PIPEWIRE_STREAM_AGREED,   // on a format, which the desktop has been given too
    PIPEWIRE_STREAM_STARTED,  // the link is up, and buffers may come
    PIPEWIRE_STREAM_PICTURED, // comes before each update that has a frame
    PIPEWIRE_STREAM_MISSED,   // the newest picture was lost on its way
    PIPEWIRE_STREAM_BROKEN,   // it has ended by itself; the only one with a reason
    PIPEWIRE_STREAM_STALLED,  // likewise, but the node is still there, and another should work
};

// All that it points to outlives the stream.
struct pipewire_stream_setup {
    const struct source_setup *source;
    struct pw_core *core;
    const struct node *node;
    struct link_plan plan;
    const struct dmabuf_kinds *dmabufs;

    // Must not destroy the stream.
    void (*notify)(void *owner, enum pipewire_stream_event event, const char *reason);
    void *owner;
};

struct pipewire_stream;

struct pipewire_stream *pipewire_stream_create(const struct pipewire_stream_setup *setup,
                                               struct error *error);
void pipewire_stream_destroy(struct pipewire_stream *stream);

// Until it is destroyed, its buffers go back unread.
void pipewire_stream_mute(struct pipewire_stream *stream);

uint32_t pipewire_stream_node_id(const struct pipewire_stream *stream);
