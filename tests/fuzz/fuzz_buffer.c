// Whatever a buffer's chunk and metadata say, a frame that is let through lies within its memory.
#include <drm_fourcc.h>

#include "capture/pipewire/memory.h"
#include "capture/pipewire/metadata.h"
#include "fuzz.h"
#include "picture/view.h"

enum {
    MEMORY_MAX = 1 << 16,
    META_MAX = 256
};

static bool lies_within(struct rect rect, int width, int height)
{
    return rect_is_empty(rect) ||
           rect_equal(rect, rect_intersect(rect, (struct rect){0, 0, width, height}));
}

static void check_metadata(const struct spa_buffer *source, struct frame *frame,
                           struct input *input)
{
    if (metadata_read_geometry(source, frame))
        return;
    const struct buffer *buffer = frame->buffer;
    REQUIRE(!rect_is_empty(frame->crop) && lies_within(frame->crop, buffer->width, buffer->height));
    REQUIRE(frame->transform >= 0 && frame->transform < TRANSFORM_COUNT);
    if (metadata_read_damage(source, frame)) {
        REQUIRE(!frame->damage_known);
        return;
    }
    if (min_int(frame->crop.width, frame->crop.height) < PICTURE_MIN ||
        max_int(frame->crop.width, frame->crop.height) > PICTURE_MAX)
        return;
    int width = take_side(input), height = take_side(input);
    struct view view = view_of(frame, width, height);
    REQUIRE(lies_within(view.content, view.width, view.height));
    for (int i = 0; i < frame->damage.count; i++) {
        REQUIRE(lies_within(frame->damage.rects[i], buffer->width, buffer->height));
        REQUIRE(lies_within(view_damage(&view, frame->damage.rects[i]), view.width, view.height));
    }
}

static bool holds_picture(const struct buffer_memory *memory, int64_t offset, int64_t stride)
{
    int64_t row = (int64_t)memory->buffer.width * PIXEL_BYTES;
    return offset >= 0 && stride >= row &&
           offset + stride * (memory->buffer.height - 1) + row <= (int64_t)memory->size;
}

static void check_memory(struct buffer_memory *memory, const struct spa_buffer *source)
{
    struct frame frame = {&memory->buffer};
    if (!buffer_memory_locate(memory, source, &frame))
        REQUIRE(holds_picture(memory, frame.pixels - memory->start, frame.stride));

    // The same numbers, as those of a dmabuf of that size.
    struct dmabuf_plane planes[DMABUF_PLANES];
    memory->buffer.plane_count = 1;
    if (memory->size && !buffer_memory_planes(memory, source, planes))
        REQUIRE(holds_picture(memory, planes[0].offset, planes[0].stride));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static uint8_t pixels[MEMORY_MAX];
    struct input input = {bytes, size};
    struct stream_format format = {.modifier = DRM_FORMAT_MOD_LINEAR};
    format.width = 1 + (int)(take_number(&input) % (2 * PICTURE_MAX));
    format.height = 1 + (int)(take_number(&input) % (2 * PICTURE_MAX));
    struct spa_chunk chunk;
    take_block(&input, &chunk, sizeof chunk);
    struct spa_data data = {SPA_DATA_MemPtr, .data = pixels, .chunk = &chunk};
    data.mapoffset = take_number(&input);
    data.maxsize = take_number(&input) % (MEMORY_MAX + 1);
    struct spa_meta metas[] = {
        {SPA_META_VideoTransform}, {SPA_META_VideoCrop}, {SPA_META_VideoDamage}};
    for (size_t i = 0; i < ARRAY_SIZE(metas); i++) {
        metas[i].size = 1 + take_number(&input) % META_MAX;
        metas[i].data = allocate(metas[i].size);
        take_block(&input, metas[i].data, metas[i].size);
    }

    struct spa_buffer source = {ARRAY_SIZE(metas), 1, metas, &data};
    struct buffer_memory memory;
    buffer_memory_init(&memory, &source, &format);
    check_metadata(&source, &(struct frame){&memory.buffer}, &input);
    check_memory(&memory, &source);
    buffer_memory_finish(&memory);
    for (size_t i = 0; i < ARRAY_SIZE(metas); i++)
        free(metas[i].data);
    return 0;
}
