#include "route/changes.h"

#include <string.h>

#include "base/limits.h"
#include "picture/slot.h"

enum {
    TILE_WIDTH = 64,
    TILE_BYTES = TILE_WIDTH * PIXEL_BYTES,
    // The shares of changed tiles at which comparing stops, and at which it starts again. A single
    // row of a tile changes less often than the tile, hence the gap.
    BUSY_PERCENT = 75,
    CALM_PERCENT = 25,
    BUSY_FRAMES = 8, // in a row: a window that opens is not a film
};

void change_finder_finish(struct change_finder *finder)
{
    free(finder->copy);
    *finder = (struct change_finder){0};
}

void change_finder_reset(struct change_finder *finder)
{
    finder->state = COPY_USELESS;
}

static const uint8_t *frame_row(const struct frame *frame, int y)
{
    return frame->pixels + (size_t)(frame->crop.y + y) * frame->stride +
           (size_t)frame->crop.x * PIXEL_BYTES;
}

static uint8_t *copy_row(const struct change_finder *finder, int y)
{
    return finder->copy + (size_t)y * finder->width * PIXEL_BYTES;
}

static void take_copy(struct change_finder *finder, const struct frame *frame)
{
    if (finder->width != frame->crop.width || finder->height != frame->crop.height) {
        change_finder_finish(finder);
        finder->copy = malloc((size_t)frame->crop.width * frame->crop.height * PIXEL_BYTES);
        if (!finder->copy)
            return; // then every frame counts as changed
        finder->width = frame->crop.width;
        finder->height = frame->crop.height;
    }
    for (int y = 0; y < finder->height; y++)
        memcpy(copy_row(finder, y), frame_row(frame, y), (size_t)finder->width * PIXEL_BYTES);
    finder->state = COPY_EXACT;
    finder->busy_frames = 0;
}

// Brings one row of the copy up to date, and marks the tiles in which it differed.
static void compare_row(struct change_finder *finder, const struct frame *frame, int y,
                        bool *differs)
{
    const uint8_t *fresh = frame_row(frame, y);
    uint8_t *old = copy_row(finder, y);
    int size = finder->width * PIXEL_BYTES;
    if (memcmp(fresh, old, size) == 0)
        return;
    for (int start = 0; start < size; start += TILE_BYTES) {
        int length = min_int(TILE_BYTES, size - start);
        if (memcmp(fresh + start, old + start, length) != 0) {
            memcpy(old + start, fresh + start, length);
            differs[start / TILE_BYTES] = true;
        }
    }
}

// Compares every `step`th row, and returns the percentage of tiles that differ.
static int compare(struct change_finder *finder, const struct frame *frame, int step,
                   struct region *changed)
{
    int columns = (finder->width + TILE_WIDTH - 1) / TILE_WIDTH, tiles = 0, different = 0;
    for (int top = 0; top < finder->height; top += TILE) {
        bool differs[PICTURE_MAX / TILE_WIDTH + 1] = {0};
        for (int y = top + step / 2; y < min_int(top + TILE, finder->height); y += step)
            compare_row(finder, frame, y, differs);

        for (int column = 0, first = 0; column < columns; column++, tiles++) {
            different += differs[column];
            if (!differs[column])
                first = column + 1;
            else if (!differs[column + 1]) {
                struct rect run = {frame->crop.x + first * TILE_WIDTH, frame->crop.y + top,
                                   (column + 1 - first) * TILE_WIDTH, TILE};
                region_add(changed, rect_intersect(run, frame->crop));
            }
        }
    }
    return 100 * different / max_int(tiles, 1);
}

void change_finder_narrow(struct change_finder *finder, const struct frame *frame,
                          struct region *damage)
{
    if (damage->count == 0)
        return;
    if (damage->count > 1 ||
        !rect_equal(rect_intersect(damage->rects[0], frame->crop), frame->crop)) {
        finder->state = COPY_USELESS; // this desktop tells, and the copy is not worth keeping up
        return;
    }

    struct region changed = {0};
    switch (finder->state) {
    case COPY_USELESS:
        take_copy(finder, frame);
        break;
    case COPY_EXACT:
        finder->busy_frames =
            compare(finder, frame, 1, &changed) >= BUSY_PERCENT ? finder->busy_frames + 1 : 0;
        if (finder->busy_frames == BUSY_FRAMES)
            finder->state = COPY_SAMPLED;
        *damage = changed;
        break;
    case COPY_SAMPLED:
        if (compare(finder, frame, TILE, &changed) < CALM_PERCENT)
            take_copy(finder, frame);
        break;
    }
}
