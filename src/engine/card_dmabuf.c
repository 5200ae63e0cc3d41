#include "engine/card_dmabuf.h"

#include <drm_fourcc.h>

#include "route/egl/linear.h"
#include "route/vulkan/buffer.h"
#include "route/vulkan/image.h"

static bool fill(const struct vulkan *vulkan, const struct vulkan_image *image,
                 const struct vulkan_buffer *pixels, const struct buffer *buffer,
                 struct error *error)
{
    if (!vulkan_begin(vulkan, error))
        return false;
    VkImageMemoryBarrier before = vulkan_image_barrier(image), after = before;
    before.oldLayout = VK_IMAGE_LAYOUT_UNDEFINED;
    before.dstAccessMask = after.srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT;
    after.srcQueueFamilyIndex = vulkan->queue_family;
    after.dstQueueFamilyIndex = VK_QUEUE_FAMILY_FOREIGN_EXT;
    VkBufferImageCopy whole = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, .layerCount = 1},
                               .imageExtent = {buffer->width, buffer->height, 1}};
    VkPipelineStageFlags stage = VK_PIPELINE_STAGE_TRANSFER_BIT;
    vkCmdPipelineBarrier(vulkan->commands, stage, stage, 0, 0, NULL, 0, NULL, 1, &before);
    vkCmdCopyBufferToImage(vulkan->commands, pixels->buffer, image->image, VK_IMAGE_LAYOUT_GENERAL,
                           1, &whole);
    vkCmdPipelineBarrier(vulkan->commands, stage, stage, 0, 0, NULL, 0, NULL, 1, &after);

    VkSubmitInfo submit = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                           .pCommandBuffers = &vulkan->commands};
    return VK_CALL(error, vkEndCommandBuffer, vulkan->commands) &&
           VK_CALL(error, vkQueueSubmit, vulkan->queue, 1, &submit, VK_NULL_HANDLE) &&
           VK_CALL(error, vkQueueWaitIdle, vulkan->queue);
}

// Of those that both Vulkan and the route know, the driver picks, as it does for a desktop.
static bool common_modifiers(const struct vulkan *vulkan, const struct route *route,
                             enum pixel_format format, struct modifiers *common,
                             struct error *error)
{
    struct dmabuf_kinds known = {0};
    vulkan_list_dmabuf_kinds(vulkan, &known);
    for (int i = 0; i < known.formats[format].count; i++) {
        if (modifiers_contain(&route->accepts.formats[format], known.formats[format].values[i]))
            modifiers_add(common, known.formats[format].values[i]);
    }
    return common->count > 0 ||
           fail(error, "%s has no modifier that the route takes", vulkan->name);
}

// The descriptor keeps the memory after Vulkan has gone.
static bool export_from(const struct vulkan *vulkan, const struct route *route,
                        struct test_card *card, struct error *error)
{
    struct buffer *buffer = &card->buffer;
    size_t size = (size_t)card->frame.stride * buffer->height;
    struct modifiers modifiers = {0};
    struct vulkan_buffer pixels = {0};
    struct vulkan_image image = {0};
    bool exported = common_modifiers(vulkan, route, buffer->format, &modifiers, error) &&
                    vulkan_buffer_init(&pixels, vulkan, BUFFER_READBACK, size, error) &&
                    memcpy(pixels.mapped, card->frame.pixels, size) &&
                    vulkan_image_export(&image, vulkan, &modifiers, buffer, error) &&
                    fill(vulkan, &image, &pixels, buffer, error);
    vulkan_image_finish(&image, vulkan);
    vulkan_buffer_finish(&pixels, vulkan);
    return exported;
}

bool test_cards_move_to_dmabufs(struct test_card *cards, int count, const struct chain *chain,
                                struct error *error)
{
    const struct route *route = chain_route(chain);
    struct vulkan vulkan = {0};
    bool has_vulkan = vulkan_init(&vulkan, &chain->options, error), moved = true;
    for (struct test_card *card = cards; moved && card < cards + count; card++) {
        moved = has_vulkan && export_from(&vulkan, route, card, error);
        if (!moved && route->render_node && *route->render_node)
            moved =
                linear_dmabuf_create(route->render_node, &card->buffer, card->frame.pixels, error);
    }
    vulkan_finish(&vulkan);
    return moved || fail(error, "%s opens, but there is no dmabuf to try it with: %s",
                         route->device, error->text);
}
