#include "capture/pipewire/metadata.h"

#include <spa/param/video/raw.h>
#include <string.h>

#include "base/limits.h"

// Further out than any screen, and near enough for the arithmetic to stay in range.
enum {
    FAR_AWAY = 1 << 16
};

enum {
    ARROW_WIDTH = 13,
    ARROW_HEIGHT = 18
};

static bool to_rect(struct spa_region region, const struct buffer *buffer, struct rect *rect)
{
    if (region.position.x < 0 || region.position.y < 0 ||
        (int64_t)region.position.x + region.size.width > buffer->width ||
        (int64_t)region.position.y + region.size.height > buffer->height)
        return false;
    *rect = (struct rect){region.position.x, region.position.y, (int)region.size.width,
                          (int)region.size.height};
    return true;
}

const char *metadata_read_geometry(const struct spa_buffer *buffer, struct frame *frame)
{
    const struct spa_meta_videotransform *transform =
        spa_buffer_find_meta_data(buffer, SPA_META_VideoTransform, sizeof *transform);
    uint32_t value = transform ? transform->transform : 0;
    if (value >= TRANSFORM_COUNT)
        return "a buffer with an unknown transform";
    frame->transform = (int)value;

    const struct spa_meta_region *meta =
        spa_buffer_find_meta_data(buffer, SPA_META_VideoCrop, sizeof *meta);
    struct spa_meta_region crop = meta ? *meta : (struct spa_meta_region){0};
    frame->crop = (struct rect){0, 0, frame->buffer->width, frame->buffer->height};
    if (spa_meta_region_is_valid(&crop) && !to_rect(crop.region, frame->buffer, &frame->crop))
        return "a buffer whose crop lies outside it";
    return NULL;
}

const char *metadata_read_damage(const struct spa_buffer *buffer, struct frame *frame)
{
    frame->damage_known = false;
    frame->damage.count = 0;
    const struct spa_meta *meta = spa_buffer_find_meta(buffer, SPA_META_VideoDamage);
    for (size_t i = 0; meta && i < meta->size / sizeof(struct spa_meta_region); i++) {
        struct spa_meta_region entry = ((const struct spa_meta_region *)meta->data)[i];
        struct rect rect;
        if (!spa_meta_region_is_valid(&entry))
            break;
        if (!to_rect(entry.region, frame->buffer, &rect))
            return "a damage rectangle outside the picture";
        region_add(&frame->damage, rect);
    }
    // An empty list more often comes from a desktop that never fills it than from a still screen.
    frame->damage_known = frame->damage.count > 0;
    return NULL;
}

bool metadata_has_damage(const struct spa_buffer *buffer)
{
    const struct spa_meta_region *first =
        spa_buffer_find_meta_data(buffer, SPA_META_VideoDamage, sizeof *first);
    return first && spa_meta_region_is_valid(first);
}

// Where red, green, blue and alpha lie in a pixel of the bitmap.
static const uint8_t *channel_order(uint32_t format)
{
    static const struct {
        uint32_t format;
        uint8_t bytes[4];
    } orders[] = {
        {SPA_VIDEO_FORMAT_RGBA, {0, 1, 2, 3}},
        {SPA_VIDEO_FORMAT_BGRA, {2, 1, 0, 3}},
        {SPA_VIDEO_FORMAT_ARGB, {1, 2, 3, 0}},
        {SPA_VIDEO_FORMAT_ABGR, {3, 2, 1, 0}},
    };
    for (size_t i = 0; i < ARRAY_SIZE(orders); i++) {
        if (orders[i].format == format)
            return orders[i].bytes;
    }
    return NULL;
}

static void take_pixels(struct cursor_tracker *tracker, const uint8_t *rows,
                        const struct spa_meta_bitmap *bitmap)
{
    struct cursor *cursor = &tracker->cursor;
    int width = (int)bitmap->size.width, height = (int)bitmap->size.height;
    const uint8_t *order = channel_order(bitmap->format);

    // Some desktops send the same bitmap with every buffer.
    bool differs = width != cursor->width || height != cursor->height;
    uint32_t *out = tracker->pixels;
    for (int y = 0; y < height; y++) {
        const uint8_t *in = rows + (size_t)y * bitmap->stride;
        for (int x = 0; x < width; x++, in += PIXEL_BYTES, out++) {
            uint32_t pixel = in[order[0]] | in[order[1]] << 8 | in[order[2]] << 16 |
                             (uint32_t)in[order[3]] << 24;
            differs |= pixel != *out;
            *out = pixel;
        }
    }
    cursor->width = width;
    cursor->height = height;
    cursor->shape += differs;
}

static const char *read_bitmap(const struct spa_meta *meta, const struct spa_meta_cursor *update,
                               struct cursor_tracker *tracker)
{
    struct spa_meta_bitmap bitmap;
    uint64_t start = update->bitmap_offset;
    if (start < sizeof *update || start + sizeof bitmap > meta->size)
        return "a cursor whose bitmap lies outside its metadata";
    memcpy(&bitmap, (const uint8_t *)meta->data + start, sizeof bitmap);

    if (bitmap.size.width == 0 || bitmap.size.height == 0 || bitmap.offset == 0) {
        tracker->cursor.width = tracker->cursor.height = 0;
        return NULL;
    }
    if (bitmap.format == SPA_VIDEO_FORMAT_UNKNOWN) // PipeWire's way to say that it is as it was
        return NULL;
    if (bitmap.size.width > CURSOR_MAX || bitmap.size.height > CURSOR_MAX)
        return "a cursor larger than 1024x1024";
    if (!channel_order(bitmap.format))
        return "a cursor in an unknown format";
    int64_t row_size = (int64_t)bitmap.size.width * PIXEL_BYTES;
    if (bitmap.offset < sizeof bitmap || bitmap.stride < row_size ||
        start + bitmap.offset + (uint64_t)bitmap.stride * (bitmap.size.height - 1) + row_size >
            meta->size)
        return "a cursor whose pixels lie outside its metadata";

    take_pixels(tracker, (const uint8_t *)meta->data + start + bitmap.offset, &bitmap);
    // Mutter zeroes the hotspot in updates that have no bitmap.
    tracker->hotspot_x = clamp_int(update->hotspot.x, -FAR_AWAY, FAR_AWAY);
    tracker->hotspot_y = clamp_int(update->hotspot.y, -FAR_AWAY, FAR_AWAY);
    return NULL;
}

static bool is_in_arrow(int x, int y)
{
    return x >= 0 && x <= y && 2 * x + 5 * y < 5 * ARROW_HEIGHT;
}

void metadata_assume_arrow(struct cursor_tracker *tracker)
{
    const uint32_t clear = 0, black = 0xff000000, white = 0xffffffff;
    uint32_t *out = tracker->pixels;
    for (int y = 0; y < ARROW_HEIGHT; y++) {
        for (int x = 0; x < ARROW_WIDTH; x++) {
            bool inner = is_in_arrow(x - 1, y) && is_in_arrow(x + 1, y) && is_in_arrow(x, y + 1);
            *out++ = inner ? black : is_in_arrow(x, y) ? white : clear;
        }
    }
    tracker->cursor.width = ARROW_WIDTH;
    tracker->cursor.height = ARROW_HEIGHT;
    tracker->cursor.shape++;
    tracker->hotspot_x = tracker->hotspot_y = 0;
}

const char *metadata_read_cursor(const struct spa_buffer *buffer, bool id_zero_hides,
                                 struct cursor_tracker *tracker)
{
    const struct spa_meta *meta = spa_buffer_find_meta(buffer, SPA_META_Cursor);
    struct spa_meta_cursor update;
    if (!meta || meta->size < sizeof update)
        return NULL;
    memcpy(&update, meta->data, sizeof update);

    struct cursor *cursor = &tracker->cursor;
    if (update.id == 0) {
        cursor->visible &= !id_zero_hides;
        return NULL;
    }
    const char *refusal = update.bitmap_offset ? read_bitmap(meta, &update, tracker) : NULL;
    if (refusal)
        return refusal;
    cursor->visible = cursor->width > 0;
    cursor->x = clamp_int(update.position.x, -FAR_AWAY, FAR_AWAY) - tracker->hotspot_x;
    cursor->y = clamp_int(update.position.y, -FAR_AWAY, FAR_AWAY) - tracker->hotspot_y;
    return NULL;
}
