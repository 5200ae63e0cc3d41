// Tiled Vulkan images that pose as dmabufs. The consumer needs the layer in tests/standin.
#include <stdlib.h>

#include "fail.h"
#include "memory.h"
#include "tiled_image.h"

static struct tiled_device *device; // Lasts as long as the process.

static VkFormat vulkan_format(const struct pixel_format *format)
{
    if (format->green == 10)
        return format->red ? VK_FORMAT_A2R10G10B10_UNORM_PACK32
                           : VK_FORMAT_A2B10G10R10_UNORM_PACK32;
    if (format->green == 8)
        return format->red ? VK_FORMAT_B8G8R8A8_UNORM : VK_FORMAT_R8G8B8A8_UNORM;
    fail("Vulkan has no %s", format->name);
}

static size_t list_modifiers(const struct layout *layout, uint64_t modifiers[MAX_MODIFIERS])
{
    if (!device)
        device = tiled_device_create();
    size_t count =
        tiled_device_modifiers(device, vulkan_format(layout->format), modifiers, MAX_MODIFIERS);
    if (!count)
        fail("the GPU has no modifier for %s", layout->format->name);
    return count;
}

static void add_image(struct buffer *buffer)
{
    struct layout *layout = &buffer->layout;
    struct tiled_image *image = buffer->backing = allocate(sizeof(*image));
    tiled_image_init(image, device, vulkan_format(layout->format), layout->width, layout->height,
                     layout->modifier);
    layout->stride = image->stride;
    layout->offset = image->offset;
    buffer->canvas = image->canvas;
    buffer->canvas_stride = (size_t)layout->width * 4;
    buffer_set_block(buffer, 0, SPA_DATA_DmaBuf, image->fd, image->size);
}

static void remove_image(struct buffer *buffer)
{
    tiled_image_finish(buffer->backing);
    free(buffer->backing);
}

static void publish(struct buffer *buffer, const struct area *areas, size_t count)
{
    tiled_image_upload(buffer->backing, areas, count);
}

const struct memory tiled_memory = {
    .name = "tiled",
    .type = SPA_DATA_DmaBuf,
    .list_modifiers = list_modifiers,
    .add = add_image,
    .remove = remove_image,
    .publish = publish,
};
