// Buffers, and the images through which a client writes to a surface.
#include "driver.h"

#include <stdlib.h>
#include <string.h>

static VAImageFormat image_format(const struct surface_kind *kind)
{
    return (VAImageFormat){.fourcc = kind->fourcc, .byte_order = VA_LSB_FIRST};
}

static struct buffer *create_buffer(VADriverContextP driver, VABufferType type, size_t size,
                                    uint8_t *borrowed)
{
    struct buffer *buffer = object_create(driver, "buffer", sizeof *buffer);
    buffer->type = type;
    buffer->size = size;
    buffer->borrows = borrowed;
    buffer->data = borrowed ? borrowed : calloc(1, size);
    REQUIRE(buffer->data, "out of memory");
    return buffer;
}

static void destroy_buffer(struct buffer *buffer)
{
    REQUIRE(!buffer->mapped, "the buffer is still mapped");
    if (!buffer->borrows)
        free(buffer->data);
    handle_destroy(buffer);
}

static VAStatus vaCreateBuffer_(VADriverContextP driver, VAContextID context, VABufferType type,
                                unsigned size, unsigned count, void *data, VABufferID *id)
{
    DRIVER_CALL();
    object_find(driver, "context", context);
    struct buffer *buffer = create_buffer(driver, type, (size_t)size * count, NULL);
    if (data)
        memcpy(buffer->data, data, buffer->size);
    *id = buffer->id;
    return VA_STATUS_SUCCESS;
}

static VAStatus vaDestroyBuffer_(VADriverContextP driver, VABufferID id)
{
    STRICT_CALL();
    destroy_buffer(object_find(driver, "buffer", id));
    return VA_STATUS_SUCCESS;
}

static VAStatus vaMapBuffer_(VADriverContextP driver, VABufferID id, void **address)
{
    DRIVER_CALL();
    struct buffer *buffer = object_find(driver, "buffer", id);
    bool coded = buffer->type == VAEncCodedBufferType;
    REQUIRE(!buffer->mapped, "the buffer is mapped already");
    REQUIRE(!coded || buffer->segment.buf, "the client has not waited for the picture");
    buffer->mapped = true;
    *address = coded ? (void *)&buffer->segment : buffer->data;
    return VA_STATUS_SUCCESS;
}

static VAStatus vaUnmapBuffer_(VADriverContextP driver, VABufferID id)
{
    STRICT_CALL();
    struct buffer *buffer = object_find(driver, "buffer", id);
    REQUIRE(buffer->mapped, "the buffer is not mapped");
    buffer->mapped = false;
    return VA_STATUS_SUCCESS;
}

static VAStatus vaQueryImageFormats_(VADriverContextP driver, VAImageFormat *list, int *count)
{
    DRIVER_CALL();
    *count = driver->max_image_formats;
    for (int i = 0; i < SURFACE_KIND_COUNT; i++)
        list[i] = image_format(&surface_kinds[i]);
    return VA_STATUS_SUCCESS;
}

// The image has the surface's layout, and its memory if it has any.
static VAImage create_image(VADriverContextP driver, const struct surface *like)
{
    VAImage *image = object_create(driver, "image", sizeof *image);
    image->format = image_format(like->kind);
    image->buf = create_buffer(driver, VAImageBufferType, like->size, like->memory)->id;
    image->width = like->width;
    image->height = like->height;
    image->data_size = like->size;
    image->num_planes = plane_count(like->kind);
    memcpy(image->pitches, like->pitches, sizeof like->pitches);
    memcpy(image->offsets, like->offsets, sizeof like->offsets);
    return *image;
}

static struct surface *writable_surface(VADriverContextP driver, VASurfaceID id)
{
    struct surface *surface = object_find(driver, "surface", id);
    REQUIRE(!surface_is_being_encoded(id), "the encoder still reads the surface");
    REQUIRE(surface->dmabuf < 0, "the CPU has no business with a dmabuf");
    return surface;
}

static VAStatus vaDeriveImage_(VADriverContextP driver, VASurfaceID surface, VAImage *image)
{
    DRIVER_CALL();
    if (model_of(driver)->like_mesa)
        return VA_STATUS_ERROR_OPERATION_FAILED;
    *image = create_image(driver, writable_surface(driver, surface));
    return VA_STATUS_SUCCESS;
}

static VAStatus vaCreateImage_(VADriverContextP driver, VAImageFormat *format, int width,
                               int height, VAImage *image)
{
    DRIVER_CALL();
    const struct surface_kind *kind = surface_kind_find(format->fourcc);
    int pitch = row_bytes(kind, width);
    struct surface packed = {.kind = kind,
                             .width = width,
                             .height = height,
                             .size = (size_t)pitch * height * 3 / 2,
                             .offsets = {0, pitch * height},
                             .pitches = {pitch, pitch}};
    *image = create_image(driver, &packed);
    return VA_STATUS_SUCCESS;
}

static VAStatus vaPutImage_(VADriverContextP driver, VASurfaceID surface_id, VAImageID image_id,
                            int x, int y, unsigned width, unsigned height, int to_x, int to_y,
                            unsigned to_width, unsigned to_height)
{
    DRIVER_CALL();
    struct surface *surface = writable_surface(driver, surface_id);
    const VAImage *image = object_find(driver, "image", image_id);
    const struct buffer *buffer = object_find(driver, "buffer", image->buf);
    REQUIRE(!buffer->mapped, "the image is still mapped");
    REQUIRE(!(x | y | to_x | to_y) && width == image->width && height == image->height &&
                width == to_width && height == to_height && (int)width == surface->width &&
                (int)height == surface->height,
            "not the whole image onto the whole surface");
    REQUIRE(image->format.fourcc == surface->kind->fourcc, "the image is of another kind");
    for (int plane = 0; plane < plane_count(surface->kind); plane++)
        for (size_t row = 0; row < height >> plane; row++)
            memcpy(surface->memory + surface->offsets[plane] + row * surface->pitches[plane],
                   buffer->data + image->offsets[plane] + row * image->pitches[plane],
                   row_bytes(surface->kind, width));
    return VA_STATUS_SUCCESS;
}

static VAStatus vaDestroyImage_(VADriverContextP driver, VAImageID id)
{
    STRICT_CALL();
    VAImage *image = object_find(driver, "image", id);
    destroy_buffer(object_find(driver, "buffer", image->buf));
    handle_destroy(image);
    return VA_STATUS_SUCCESS;
}

void offer_buffer_calls(struct VADriverVTable *calls)
{
    calls->vaCreateBuffer = vaCreateBuffer_;
    calls->vaDestroyBuffer = vaDestroyBuffer_;
    calls->vaMapBuffer = vaMapBuffer_;
    calls->vaUnmapBuffer = vaUnmapBuffer_;
    calls->vaQueryImageFormats = vaQueryImageFormats_;
    calls->vaDeriveImage = vaDeriveImage_;
    calls->vaCreateImage = vaCreateImage_;
    calls->vaPutImage = vaPutImage_;
    calls->vaDestroyImage = vaDestroyImage_;
}
