// What tiled_device.c and tiled_image.c share.
#pragma once

#include "fail.h"
#include "tiled_image.h"

#define TILED_HANDLE VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT
#define TILED_USAGE (VK_IMAGE_USAGE_TRANSFER_DST_BIT | VK_IMAGE_USAGE_SAMPLED_BIT)

#define MUST_VK(call) must_vk(call, #call)

struct tiled_device {
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice handle;
    uint32_t family;
    VkQueue queue;
    VkCommandPool pool;
    VkCommandBuffer commands;
    VkFence fence;
};

static inline void must_vk(VkResult result, const char *call)
{
    if (result != VK_SUCCESS && result != VK_INCOMPLETE)
        fail("%s returned %d", call, result);
}
