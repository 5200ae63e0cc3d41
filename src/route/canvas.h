// A canvas keeps one stream's slots up to date, with as little painting as will do. It has its own
// size, format and cursor. converter.h creates, paints and destroys canvases.
//
// The slot painted last is the retained picture, and the pixels under its cursor are kept in the
// patch. Each other slot remembers what has changed since it was painted. For the capture thread.
#pragma once

#include "route/route.h"

struct canvas_options {
    struct slot_format format; // the picture is scaled to fit it, with black bars
    bool cursor;

    // Returns a slot to paint, which nothing else may read until it is published. That follows
    // unless the route fails. A slot in CUDA memory is published before its `ready` has happened.
    // Neither may call the converter.
    int (*claim)(void *data);
    void (*publish)(void *data, int slot, const struct region *changed);
    void *data;
};

struct canvas {
    struct canvas_options options;
    struct canvas *next; // of its converter's
    struct converter *converter;

    bool has_picture;
    struct view view;
    enum pixel_format source_format;

    struct sprite sprite;
    uint64_t sprite_shape;
    bool sprite_valid, sprite_unsent;

    struct slot_layout patch;
    struct region changed;           // since it was last published
    struct region stale[SLOT_COUNT]; // since each slot was painted
    struct paint_job job;            // the last one, on which the next is built
};

// SLOT_COUNT of them, which last as long as the canvas.
static inline const struct slot *canvas_slots(const struct canvas *canvas)
{
    return canvas->job.set->slots;
}

// The rest is for the converter.

// The canvas has its options, and is otherwise zero. It needs finishing even after a failure.
bool canvas_init(struct canvas *canvas, struct route *route, enum slot_memory memory,
                 struct error *error);
void canvas_finish(struct canvas *canvas, struct route *route);

// Each paint starts with these two, which fill `changed`. Of the frame, only the crop and the
// transform count; `fresh` is what has changed within the crop. With no cursor it stays as it was.
void canvas_take_source(struct canvas *canvas, const struct frame *frame, enum pixel_format format,
                        const struct region *fresh, bool from_buffer);
void canvas_take_cursor(struct canvas *canvas, const struct cursor *cursor);

// Where something has changed: claims a slot and sets up `job`, and at last hands that slot over.
bool canvas_plan(struct canvas *canvas, struct route *route, struct error *error);
void canvas_publish(struct canvas *canvas);
