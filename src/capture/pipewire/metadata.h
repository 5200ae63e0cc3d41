// Reads a buffer's metadata. The desktop can write to it at any time, so each number is copied
// once and then checked. A function that refuses something returns what was wrong, else NULL.
#pragma once

#include <spa/buffer/buffer.h>

#include "capture/source.h"

// Sets the frame's crop and transform; `frame->buffer` gives the size.
const char *metadata_read_geometry(const struct spa_buffer *buffer, struct frame *frame);

// Sets the frame's damage. After a refusal that is unknown, and the frame can still be used.
const char *metadata_read_damage(const struct spa_buffer *buffer, struct frame *frame);

bool metadata_has_damage(const struct spa_buffer *buffer);

// A refused update changes nothing.
const char *metadata_read_cursor(const struct spa_buffer *buffer, bool id_zero_hides,
                                 struct cursor_tracker *tracker);
// Gives the cursor a plain shape, for the time until a bitmap comes.
void metadata_assume_arrow(struct cursor_tracker *tracker);
