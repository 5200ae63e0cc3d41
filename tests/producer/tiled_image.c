#include <stdbool.h>
#include <unistd.h>

#include "tiled_device.h"

static VkDeviceMemory allocate_memory(const struct tiled_device *device,
                                      const VkMemoryRequirements *needs,
                                      VkMemoryPropertyFlags flags, const void *next)
{
    VkPhysicalDeviceMemoryProperties properties;
    vkGetPhysicalDeviceMemoryProperties(device->physical, &properties);
    for (uint32_t type = 0; type < properties.memoryTypeCount; type++) {
        if (!(needs->memoryTypeBits >> type & 1) ||
            (properties.memoryTypes[type].propertyFlags & flags) != flags)
            continue;
        VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, next, needs->size,
                                     type};
        VkDeviceMemory memory;
        MUST_VK(vkAllocateMemory(device->handle, &info, NULL, &memory));
        return memory;
    }
    fail("no Vulkan memory has the properties %#x", flags);
}

static void create_image(struct tiled_image *image, VkFormat format, uint32_t height,
                         uint64_t modifier)
{
    VkImageDrmFormatModifierListCreateInfoEXT modifiers = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_DRM_FORMAT_MODIFIER_LIST_CREATE_INFO_EXT,
        .drmFormatModifierCount = 1,
        .pDrmFormatModifiers = &modifier,
    };
    VkExternalMemoryImageCreateInfo external = {
        .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO,
        .pNext = &modifiers,
        .handleTypes = TILED_HANDLE,
    };
    VkImageCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .pNext = &external,
        .imageType = VK_IMAGE_TYPE_2D,
        .format = format,
        .extent = {image->width, height, 1},
        .mipLevels = 1,
        .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .tiling = VK_IMAGE_TILING_DRM_FORMAT_MODIFIER_EXT,
        .usage = TILED_USAGE,
    };
    MUST_VK(vkCreateImage(image->device->handle, &info, NULL, &image->image));
}

static void bind_image(struct tiled_image *image)
{
    VkDevice device = image->device->handle;
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(device, image->image, &needs);
    VkMemoryDedicatedAllocateInfo dedicated = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO,
        .image = image->image,
    };
    VkExportMemoryAllocateInfo exported = {
        .sType = VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO,
        .pNext = &dedicated,
        .handleTypes = TILED_HANDLE,
    };
    image->image_memory =
        allocate_memory(image->device, &needs, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, &exported);
    MUST_VK(vkBindImageMemory(device, image->image, image->image_memory, 0));
    image->size = needs.size;
}

static void export_image(struct tiled_image *image)
{
    VkDevice device = image->device->handle;
    VkImageSubresource plane = {.aspectMask = VK_IMAGE_ASPECT_MEMORY_PLANE_0_BIT_EXT};
    VkSubresourceLayout layout;
    vkGetImageSubresourceLayout(device, image->image, &plane, &layout);
    image->offset = layout.offset;
    image->stride = layout.rowPitch;

    PFN_vkGetMemoryFdKHR get_fd =
        (PFN_vkGetMemoryFdKHR)vkGetDeviceProcAddr(device, "vkGetMemoryFdKHR");
    VkMemoryGetFdInfoKHR info = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR,
        .memory = image->image_memory,
        .handleType = TILED_HANDLE,
    };
    MUST_VK(get_fd(device, &info, &image->fd));
}

static void create_canvas(struct tiled_image *image, uint32_t height)
{
    VkDevice device = image->device->handle;
    VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = (VkDeviceSize)image->width * height * 4,
        .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT,
    };
    MUST_VK(vkCreateBuffer(device, &info, NULL, &image->staging));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(device, image->staging, &needs);
    // Cached, because formats other than BGRx are converted in place.
    VkMemoryPropertyFlags flags = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                  VK_MEMORY_PROPERTY_HOST_COHERENT_BIT |
                                  VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
    image->staging_memory = allocate_memory(image->device, &needs, flags, NULL);
    MUST_VK(vkBindBufferMemory(device, image->staging, image->staging_memory, 0));
    void *mapping;
    MUST_VK(vkMapMemory(device, image->staging_memory, 0, VK_WHOLE_SIZE, 0, &mapping));
    image->canvas = mapping;
}

void tiled_image_init(struct tiled_image *image, struct tiled_device *device, VkFormat format,
                      uint32_t width, uint32_t height, uint64_t modifier)
{
    *image =
        (struct tiled_image){.device = device, .width = width, .layout = VK_IMAGE_LAYOUT_UNDEFINED};
    create_image(image, format, height, modifier);
    bind_image(image);
    export_image(image);
    create_canvas(image, height);
}

void tiled_image_finish(struct tiled_image *image)
{
    VkDevice device = image->device->handle;
    close(image->fd);
    vkDestroyImage(device, image->image, NULL);
    vkFreeMemory(device, image->image_memory, NULL);
    vkDestroyBuffer(device, image->staging, NULL);
    vkFreeMemory(device, image->staging_memory, NULL);
}

static void change_hands(struct tiled_image *image, uint32_t from, uint32_t to)
{
    VkImageMemoryBarrier barrier = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
        .dstAccessMask = VK_ACCESS_TRANSFER_WRITE_BIT,
        .oldLayout = image->layout,
        .newLayout = VK_IMAGE_LAYOUT_GENERAL,
        .srcQueueFamilyIndex = from,
        .dstQueueFamilyIndex = to,
        .image = image->image,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1},
    };
    vkCmdPipelineBarrier(image->device->commands, VK_PIPELINE_STAGE_TRANSFER_BIT,
                         VK_PIPELINE_STAGE_TRANSFER_BIT, 0, 0, NULL, 0, NULL, 1, &barrier);
    image->layout = VK_IMAGE_LAYOUT_GENERAL;
}

static void copy_area(const struct tiled_image *image, struct area area)
{
    VkBufferImageCopy copy = {
        .bufferOffset = ((VkDeviceSize)area.y * image->width + area.x) * 4,
        .bufferRowLength = image->width,
        .imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
        .imageOffset = {area.x, area.y, 0},
        .imageExtent = {area.width, area.height, 1},
    };
    vkCmdCopyBufferToImage(image->device->commands, image->staging, image->image, image->layout, 1,
                           &copy);
}

void tiled_image_upload(struct tiled_image *image, const struct area *areas, size_t count)
{
    struct tiled_device *device = image->device;
    VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    MUST_VK(vkBeginCommandBuffer(device->commands, &begin));
    bool fresh = image->layout == VK_IMAGE_LAYOUT_UNDEFINED;
    change_hands(image, fresh ? device->family : VK_QUEUE_FAMILY_EXTERNAL, device->family);
    for (size_t i = 0; i < count; i++)
        copy_area(image, areas[i]);
    change_hands(image, device->family, VK_QUEUE_FAMILY_EXTERNAL);
    MUST_VK(vkEndCommandBuffer(device->commands));

    VkSubmitInfo submit = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                           .commandBufferCount = 1,
                           .pCommandBuffers = &device->commands};
    MUST_VK(vkQueueSubmit(device->queue, 1, &submit, device->fence));
    MUST_VK(vkWaitForFences(device->handle, 1, &device->fence, VK_TRUE, UINT64_MAX));
    MUST_VK(vkResetFences(device->handle, 1, &device->fence));
}
