// Dmabufs as Vulkan images.
#pragma once

#include "route/vulkan/device.h"

struct vulkan_image {
    VkImage image;
    VkDeviceMemory memory;
    VkImageView view;
};

// The formats and modifiers that the device can import and sample.
void vulkan_list_dmabuf_kinds(const struct vulkan *vulkan, struct dmabuf_kinds *kinds);

// Each of these starts from a zeroed image, which needs finishing even after a failure.

// The buffer keeps its descriptors.
bool vulkan_image_import(struct vulkan_image *image, const struct vulkan *vulkan,
                         const struct buffer *buffer, struct error *error);

// One pixel, to bind when there is no frame.
bool vulkan_image_init_blank(struct vulkan_image *image, const struct vulkan *vulkan,
                             struct error *error);

// A new dmabuf with the size and format in `buffer` and one of `modifiers`, which can be copied to.
// Fills in the buffer's modifier and planes, which share one descriptor that the caller owns.
bool vulkan_image_export(struct vulkan_image *image, const struct vulkan *vulkan,
                         const struct modifiers *modifiers, struct buffer *buffer,
                         struct error *error);

void vulkan_image_finish(struct vulkan_image *image, const struct vulkan *vulkan);

// The start of a barrier for the whole image, in the general layout.
VkImageMemoryBarrier vulkan_image_barrier(const struct vulkan_image *image);
