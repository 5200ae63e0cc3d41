// Tells the daemon of the cursor, for clients that draw it themselves. For the capture thread.
#pragma once

#include "capture/source.h"
#include "engine/protocol.h"
#include "picture/sprite.h"

// Starts zeroed.
struct cursor_reporter {
    struct view view; // its width is 0 until a frame has come
    struct cursor_report last;
    bool has_sent_shape;
    uint64_t shape;
    struct sprite sprite;
};

// Leaves it zeroed.
void cursor_reporter_finish(struct cursor_reporter *reporter);

void cursor_reporter_take_frame(struct cursor_reporter *reporter, const struct frame *frame);

// Sends what is new, if anything is.
void cursor_reporter_update(struct cursor_reporter *reporter, const struct cursor_tracker *tracker);
