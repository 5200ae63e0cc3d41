// Keeps a route's slots up to date with as little painting as will do.
//
// The slot painted last is the retained picture, and the pixels under its cursor are kept in the
// patch. Each other slot remembers what has changed since it was painted. For one thread.
#pragma once

#include "route/route.h"

struct canvas;

struct canvas *canvas_create(const struct route_type *type, const struct route_options *options,
                             struct error *error);
void canvas_destroy(struct canvas *canvas);

// For its slots, and what it accepts.
const struct route *canvas_route(const struct canvas *canvas);

// Replaces the slots, which nothing else may be using. The next paint needs a frame.
bool canvas_resize(struct canvas *canvas, struct slot_format format, struct error *error);

// A buffer is imported before it is painted from, and forgotten before it goes away. Both do
// nothing the second time.
bool canvas_import(struct canvas *canvas, struct buffer *buffer, struct error *error);
void canvas_forget(struct canvas *canvas, struct buffer *buffer);

// Takes in a frame, a cursor or both, and returns what that changes in the stream. Unless that is
// empty, canvas_paint must follow while the frame is still valid. With a frame comes its view,
// whose size is the slots'.
const struct region *canvas_update(struct canvas *canvas, const struct frame *frame,
                                   const struct view *view, const struct cursor *cursor);

// These are route_type's `paint` and `finish`: one always follows the other.
bool canvas_paint(struct canvas *canvas, int slot, struct error *error);
bool canvas_finish(struct canvas *canvas, struct error *error);
