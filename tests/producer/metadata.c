#include "metadata.h"

#include <spa/param/video/raw.h>
#include <string.h>

#include "fail.h"
#include "source.h"

void metadata_init(struct metadata *metadata, const struct buffer *buffer, uint64_t sequence)
{
    const struct layout *layout = &buffer->layout;
    *metadata = (struct metadata){
        .chunk = {layout->offset, layout->stride * layout->height, (int32_t)layout->stride, 0},
        .sequence = sequence,
        .pts = -1,
        .crop = {0, 0, layout->width, layout->height},
        .damage = {{0, 0, layout->width, layout->height}},
        .damage_count = 1,
    };
}

// Marks the buffer as one without a picture, by its `size`, as `corrupted`, or `both`.
static void mark_empty(struct metadata *metadata, const char *how)
{
    bool both = strcmp(how, "both") == 0;
    bool size = both || strcmp(how, "size") == 0;
    bool corrupted = both || strcmp(how, "corrupted") == 0;
    if (!size && !corrupted)
        fail("a buffer cannot be empty by %s", how);
    if (size)
        metadata->chunk.size = 0;
    if (corrupted)
        metadata->chunk.flags = SPA_CHUNK_FLAG_CORRUPTED;
    metadata->damage_count = 0;
}

void metadata_read(struct metadata *metadata, struct request *request)
{
    const char *empty = request_text(request, "empty", NULL);
    if (empty)
        mark_empty(metadata, empty);
    struct spa_chunk *chunk = &metadata->chunk;
    chunk->offset = request_integer(request, "chunk_offset", chunk->offset);
    chunk->size = request_integer(request, "chunk_size", chunk->size);
    chunk->stride = request_integer(request, "chunk_stride", chunk->stride);
    metadata->header_flags = request_integer(request, "header_flags", 0);
    metadata->sequence += request_integer(request, "gap", 0);
    metadata->pts = request_integer(request, "pts", metadata->pts);
    metadata->transform = request_integer(request, "transform", 0);
    request_tuple(request, "crop", metadata->crop, 4);
    if (request_text(request, "damage", NULL)) {
        int64_t values[MAX_DAMAGE * 4] = {0};
        metadata->damage_count = request_list(request, "damage", values, MAX_DAMAGE * 4) / 4;
        memcpy(metadata->damage, values, sizeof(values));
    }
}

void cursor_read(struct cursor *cursor, struct request *request)
{
    int64_t size[2] = {0, 0};
    *cursor = (struct cursor){.has_bitmap = request_tuple(request, "bitmap_size", size, 2)};
    bool placed = request_tuple(request, "cursor", cursor->position, 2);
    cursor->id = request_integer(request, "cursor_id", placed || cursor->has_bitmap);
    request_tuple(request, "hotspot", cursor->hotspot, 2);
    if (!cursor->has_bitmap)
        return;

    int64_t stride = request_integer(request, "bitmap_stride", size[0] * 4);
    cursor->pixels_size = stride * size[1];
    cursor->pixels = request_file(request, "bitmap", cursor->pixels_size);
    request_tuple(request, "claim_size", size, 2);
    cursor->bitmap_offset =
        request_integer(request, "claim_bitmap_offset", sizeof(struct spa_meta_cursor));
    cursor->bitmap = (struct spa_meta_bitmap){
        .format = pixel_format_find(request_text(request, "bitmap_format", "RGBA"))->spa,
        .size = {size[0], size[1]},
        .stride = request_integer(request, "claim_stride", stride),
        .offset = request_integer(request, "claim_pixels_offset",
                                  cursor->pixels ? sizeof(struct spa_meta_bitmap) : 0),
    };
    cursor->bitmap.format = request_integer(request, "claim_format", cursor->bitmap.format);
}

static struct spa_meta_region region(const int64_t values[4])
{
    return (struct spa_meta_region){{{values[0], values[1]}, {values[2], values[3]}}};
}

// More rectangles than there is room for become the whole picture, as compositors do it.
static void write_damage(const struct metadata *metadata, const struct layout *layout,
                         const struct spa_meta *meta)
{
    struct spa_meta_region *regions = meta->data;
    memset(regions, 0, meta->size);
    if (metadata->damage_count > meta->size / sizeof(*regions)) {
        regions[0] = region((int64_t[]){0, 0, layout->width, layout->height});
        return;
    }
    for (size_t i = 0; i < metadata->damage_count; i++)
        regions[i] = region(metadata->damage[i]);
}

static void write_cursor(const struct cursor *cursor, const struct spa_meta *meta)
{
    struct spa_meta_cursor *head = meta->data;
    *head = (struct spa_meta_cursor){
        .id = cursor->id,
        .position = {cursor->position[0], cursor->position[1]},
        .hotspot = {cursor->hotspot[0], cursor->hotspot[1]},
        .bitmap_offset = cursor->has_bitmap ? cursor->bitmap_offset : 0,
    };
    if (!cursor->has_bitmap)
        return;
    struct spa_meta_bitmap *bitmap = (struct spa_meta_bitmap *)(head + 1);
    if (sizeof(*head) + sizeof(*bitmap) + cursor->pixels_size > meta->size)
        fail("the cursor does not fit its metadata");
    *bitmap = cursor->bitmap;
    if (cursor->pixels)
        memcpy(bitmap + 1, cursor->pixels, cursor->pixels_size);
}

int64_t metadata_write(const struct metadata *metadata, struct buffer *buffer)
{
    const struct spa_buffer *target = buffer->pw->buffer;
    const struct spa_meta *meta;
    *target->datas[0].chunk = metadata->chunk;
    if ((meta = spa_buffer_find_meta(target, SPA_META_VideoCrop)))
        *(struct spa_meta_region *)meta->data = region(metadata->crop);
    if ((meta = spa_buffer_find_meta(target, SPA_META_VideoTransform)))
        ((struct spa_meta_videotransform *)meta->data)->transform = metadata->transform;
    if ((meta = spa_buffer_find_meta(target, SPA_META_VideoDamage)))
        write_damage(metadata, &buffer->layout, meta);
    if ((meta = spa_buffer_find_meta(target, SPA_META_Cursor)))
        write_cursor(&metadata->cursor, meta);
    int64_t time = now();
    if ((meta = spa_buffer_find_meta(target, SPA_META_Header)))
        *(struct spa_meta_header *)meta->data = (struct spa_meta_header){
            .flags = metadata->header_flags,
            .pts = metadata->pts == -1 ? time : metadata->pts,
            .seq = metadata->sequence,
        };
    return time;
}
