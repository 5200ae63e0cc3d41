// Reads a buffer's metadata. The desktop can write to it at any time, so each number is copied
// once and then checked. A function that refuses something returns what was wrong, else NULL.
#pragma once

#include <spa/buffer/buffer.h>

#include "picture/frame.h"

// Sets the frame's crop and transform; `frame->buffer` gives the size.
const char *metadata_read_geometry(const struct spa_buffer *buffer, struct frame *frame);

// Sets the frame's damage. After a refusal that is unknown, and the frame can still be used.
const char *metadata_read_damage(const struct spa_buffer *buffer, struct frame *frame);

// The cursor, put together from updates that each tell a part. Starts zeroed.
struct cursor_tracker {
    struct cursor cursor;
    uint32_t *pixels;
    int hotspot_x, hotspot_y;
    bool id_zero_hides; // on KWin; everywhere else it means no news
};

// A refused update changes nothing.
const char *metadata_read_cursor(const struct spa_buffer *buffer, struct cursor_tracker *tracker);
void cursor_tracker_finish(struct cursor_tracker *tracker);
