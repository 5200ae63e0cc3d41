// A row of cursor updates: each is refused and changes nothing, or leaves a cursor that can be
// placed and drawn in any view.
#include <spa/param/video/raw.h>

#include "capture/pipewire/metadata.h"
#include "fuzz.h"
#include "picture/sprite.h"

enum {
    META_MAX = 1 << 14,
    DRAWN_AREA_MAX = 32 * 32 // a larger sprite takes too long
};

// Half of them start from a true update, of which a few numbers are then replaced.
static void take_update(struct input *input, const struct spa_meta *meta)
{
    take_block(input, meta->data, meta->size);
    struct {
        struct spa_meta_cursor cursor;
        struct spa_meta_bitmap bitmap;
    } update = {{.id = 1, .bitmap_offset = sizeof update.cursor},
                {SPA_VIDEO_FORMAT_RGBA, {4, 4}, 4 * PIXEL_BYTES, sizeof update.bitmap}};
    if (meta->size < sizeof update || take_byte(input) % 2)
        return;
    memcpy(meta->data, &update, sizeof update);
    for (int changes = take_byte(input) % 8; changes > 0; changes--) {
        size_t index = take_byte(input) % (sizeof update / sizeof(uint32_t));
        ((uint32_t *)meta->data)[index] = take_number(input);
    }
}

static void draw(const struct cursor *cursor, struct input *input)
{
    static struct sprite sprite;
    REQUIRE(min_int(cursor->width, cursor->height) > 0);
    REQUIRE(max_int(cursor->width, cursor->height) <= CURSOR_MAX);
    struct frame frame = {.transform = take_byte(input) % TRANSFORM_COUNT};
    frame.crop.width = take_side(input);
    frame.crop.height = take_side(input);
    int width = take_side(input), height = take_side(input);
    struct view view = view_of(&frame, width, height);
    struct rect place = sprite_place(cursor, &view);
    REQUIRE(!rect_is_empty(place) && max_int(place.width, place.height) <= CURSOR_MAX);
    if (place.width * place.height <= DRAWN_AREA_MAX)
        sprite_draw(&sprite, cursor, &view);
}

static bool is_same(const struct cursor *a, const struct cursor *b)
{
    return a->visible == b->visible && a->x == b->x && a->y == b->y && a->width == b->width &&
           a->height == b->height && a->shape == b->shape;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct cursor_tracker tracker;
    struct input input = {bytes, size};
    bool id_zero_hides = take_byte(&input) % 2;
    tracker.cursor = (struct cursor){.pixels = tracker.pixels};
    tracker.hotspot_x = tracker.hotspot_y = 0;
    for (int i = 0; i < 4 && input.left; i++) {
        struct spa_meta meta = {SPA_META_Cursor, 1 + take_number(&input) % META_MAX};
        meta.data = allocate(meta.size);
        take_update(&input, &meta);
        struct cursor before = tracker.cursor;
        if (metadata_read_cursor(&(struct spa_buffer){1, .metas = &meta}, id_zero_hides, &tracker))
            REQUIRE(is_same(&before, &tracker.cursor));
        else if (tracker.cursor.visible)
            draw(&tracker.cursor, &input);
        free(meta.data);
    }
    return 0;
}
