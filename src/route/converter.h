// One open route, which reads each of the desktop's buffers once and paints any number of canvases
// from it. It retains the picture, so a new canvas needs no new frame. For the capture thread.
//
// A desktop's damage is only a hint. It is painted at once, and the rest of the picture is compared
// with the route's mirror within 100 ms: with a later frame, or else by converter_recheck.
#pragma once

#include "route/canvas.h"

struct converter *converter_create(const struct route_type *type,
                                   const struct route_options *options, struct error *error);
// Its canvases go first.
void converter_destroy(struct converter *converter);

// For its name, and what it accepts.
const struct route *converter_route(const struct converter *converter);

// The next converter_update paints it, if any frame has come so far.
struct canvas *canvas_create(struct converter *converter, const struct canvas_options *options,
                             struct error *error);
// Nothing may be using its slots.
void canvas_destroy(struct canvas *canvas);

// A buffer is imported before it is painted from. It is forgotten before it goes away, and may be
// read until then. Both do nothing the second time.
bool converter_import(struct converter *converter, struct buffer *buffer, struct error *error);
void converter_forget(struct converter *converter, struct buffer *buffer);

// Takes in a frame, or NULL, and the cursor, and paints each canvas that they change. Returns once
// the buffer has been read. A canvas is published twice if the desktop's damage was wrong.
bool converter_update(struct converter *converter, const struct frame *frame,
                      const struct cursor *cursor, struct error *error);

// The retained picture in host memory, as the desktop sent it: cropped, but not turned upright.
struct snapshot {
    uint32_t *pixels; // the caller frees them, after a failure too
    int width, height, pitch;
    enum pixel_format format;
    enum colour_matrix matrix;
    int transform;
};

// Whether the route's copy is known to be the whole of one frame. If not, it will be within 100 ms
// of updates and rechecks.
bool converter_prepare_snapshot(struct converter *converter);
// After that has said yes.
bool converter_take_snapshot(struct converter *converter, struct snapshot *snapshot,
                             struct error *error);

// Drops the retained picture, which must not be on any canvas, and what is known of its source.
void converter_clear(struct converter *converter);

// When converter_recheck is due, or NEVER. Every other call may move it.
int64_t converter_deadline(const struct converter *converter);
// Reads the newest buffer again, and paints what was missed.
bool converter_recheck(struct converter *converter, struct error *error);
