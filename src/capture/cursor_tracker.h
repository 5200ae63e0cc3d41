// The cursor, put together from updates that each tell a part. Mutter sends a bitmap only when it
// changes, and not to each new consumer, so this lives in a file that outlasts the engine.
#pragma once

#include "base/limits.h"
#include "picture/frame.h"

struct cursor_tracker {
    uint64_t serial; // of the node whose cursor it is
    struct cursor cursor;
    int hotspot_x, hotspot_y;
    bool id_zero_hides; // on KWin; everywhere else it means no news
    uint32_t pixels[CURSOR_MAX * CURSOR_MAX];
};

// `fd` is an empty memfd, or one that an earlier tracker has used; it stays the caller's. Returns
// NULL with errno set.
struct cursor_tracker *cursor_tracker_create(int fd);
void cursor_tracker_destroy(struct cursor_tracker *tracker);

// Forgets the cursor, unless it is this node's.
void cursor_tracker_follow(struct cursor_tracker *tracker, uint64_t serial, bool id_zero_hides);
