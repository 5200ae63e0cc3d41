// Decides when a desktop's stream needs a new link. Each size of a virtual monitor gets one, but
// only once the one before has brought a picture. And a link can come up dead: now and then the one
// picture that a still desktop paints for it never arrives, or its buffers have no memory.
#pragma once

#include "capture/capture.h"

struct relinker;

// Calls capture_renegotiate. `capture` and `target` outlive it. NULL on failure, with errno set.
struct relinker *relinker_create(struct pw_loop *loop, struct capture *capture,
                                 const struct capture_target *target);
void relinker_destroy(struct relinker *relinker);

// A stream has been made, for the size that the target has now; or it is of no more use.
void relinker_set_linked(struct relinker *relinker, bool linked);

// Its link is up, and then has brought a picture.
void relinker_expect_picture(struct relinker *relinker);
void relinker_note_picture(struct relinker *relinker);

// The target has another size.
void relinker_resize(struct relinker *relinker);
