// Decides when a desktop's stream needs a new link. Each size of a virtual monitor gets one, but
// only once the one before has brought a picture. And a link can come up dead: now and then Mutter
// paints nothing after a resize, or PipeWire hands over buffers with no memory.
#pragma once

#include "capture/capture.h"

struct relinker;

// For a stream, with the relinker as their data: they go on to the `events` that it was given.
extern const struct capture_events relinker_events;

// Calls capture_renegotiate. `capture` and `target` outlive it. NULL on failure, with errno set.
struct relinker *relinker_create(struct pw_loop *loop, struct capture *capture,
                                 const struct capture_target *target,
                                 const struct capture_events *events, void *data);
void relinker_destroy(struct relinker *relinker);

// A stream has been made, for the size that the target has now; or it is of no more use.
void relinker_set_linked(struct relinker *relinker, bool linked);

// The target has another size.
void relinker_resize(struct relinker *relinker);
