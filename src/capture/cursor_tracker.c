#include "capture/cursor_tracker.h"

#include <sys/mman.h>

#include "base/util.h"

struct cursor_tracker *cursor_tracker_create(int fd)
{
    struct cursor_tracker *tracker = MAP_FAILED;
    if (ftruncate(fd, sizeof *tracker) == 0)
        tracker = mmap(NULL, sizeof *tracker, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (tracker == MAP_FAILED)
        return NULL;
    // The engine that left it may have crashed.
    struct cursor *cursor = &tracker->cursor;
    cursor->pixels = tracker->pixels;
    cursor->width = clamp_int(cursor->width, 0, CURSOR_MAX);
    cursor->height = clamp_int(cursor->height, 0, CURSOR_MAX);
    cursor->visible = cursor->visible && cursor->width && cursor->height;
    return tracker;
}

void cursor_tracker_destroy(struct cursor_tracker *tracker)
{
    if (tracker)
        munmap(tracker, sizeof *tracker);
}

void cursor_tracker_follow(struct cursor_tracker *tracker, uint64_t serial, bool id_zero_hides)
{
    if (serial != tracker->serial)
        tracker->cursor =
            (struct cursor){.pixels = tracker->pixels, .shape = tracker->cursor.shape};
    tracker->serial = serial;
    tracker->id_zero_hides = id_zero_hides;
}
