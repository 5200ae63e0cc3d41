// Gets frames from one target, and keeps trying while it is missing. Everything runs on the thread
// of the loop it is given: the capture thread.
#pragma once

#include "capture/source.h"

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

// As of the last update.
const struct cursor_tracker *capture_cursor(const struct capture *capture);
