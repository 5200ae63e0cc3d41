// Gets frames from one target, and keeps trying while it is missing. Everything runs on the thread
// of the loop it is given: the capture thread.
#pragma once

#include <pipewire/pipewire.h>

#include "base/error.h"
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
};

struct capture;

// `history_fd` is an empty memfd, or the one that earlier captures of this target were given. It
// stays the caller's.
struct capture *capture_create(struct pw_loop *loop, const struct capture_options *options,
                               int history_fd, const struct capture_events *events, void *data,
                               struct error *error);
void capture_destroy(struct capture *capture);

// Takes the descriptor.
void capture_connect(struct capture *capture, int fd);

// Starts the stream again, with `negotiate` first. May be called from an event.
void capture_renegotiate(struct capture *capture);

// Asks a virtual monitor for another size.
void capture_resize(struct capture *capture, int width, int height);

// Asks for another rate, with no event. Mutter's virtual monitor has to change its size and back
// for that, so pictures pause and windows are laid out again. On all others it costs nothing.
void capture_set_rate(struct capture *capture, struct spa_fraction fps);
