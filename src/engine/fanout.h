// The capture thread's work: each frame is read once, and painted for every stream. Streams come
// and go without disturbing each other. What cannot be stepped around ends the process, with a
// report to the daemon.
#pragma once

#include "capture/capture.h"
#include "engine/protocol.h"
#include "engine/share/retained.h"

struct fanout;

// Proves the encoder. The arguments outlive the fanout. `renegotiate` is to ask the source for
// buffers anew, with fanout_negotiate first.
struct fanout *fanout_create(struct pw_loop *loop, const struct engine_start *start,
                             struct retained *retained, void (*renegotiate)(void *data),
                             void *data);
void fanout_destroy(struct fanout *fanout);

// These three are capture's events.
void fanout_negotiate(struct fanout *fanout, const struct dmabuf_kinds *offered,
                      struct dmabuf_kinds *accepted);
void fanout_take(struct fanout *fanout, const struct capture_update *update);
void fanout_forget(struct fanout *fanout, struct buffer *buffer);

// No pictures come. Each stream begins again with the next, as a keyframe.
void fanout_pause(struct fanout *fanout);

// One of the commands that name a stream.
void fanout_obey(struct fanout *fanout, const struct command *command);

// As soon as there is a picture, which takes a stream.
void fanout_take_screenshot(struct fanout *fanout, uint32_t number);
// For one that has had to wait for another, on a still screen.
void fanout_retry_screenshot(struct fanout *fanout);

// A virtual monitor's size while no client has set one; 0x0 for any other target.
void fanout_set_own_size(struct fanout *fanout, struct size size);

// Whether any stream is without the cursor.
bool fanout_omits_cursor(const struct fanout *fanout);
