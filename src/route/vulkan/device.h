// A Vulkan device that can import dmabufs, with one compute queue and one command buffer.
#pragma once

#include <vulkan/vulkan.h>

#include "route/gpu_match.h"

struct vulkan {
    VkInstance instance;
    VkPhysicalDevice physical;
    VkDevice device;
    uint32_t queue_family;
    VkQueue queue;
    VkCommandPool pool;
    VkCommandBuffer commands;

    char name[VK_MAX_PHYSICAL_DEVICE_NAME_SIZE];
    dev_t render_node;
    bool imports_sync_files;
    bool is_nvidia; // NVIDIA's own driver, not Mesa's

    PFN_vkGetMemoryFdKHR get_memory_fd;
    PFN_vkGetMemoryFdPropertiesKHR get_memory_fd_properties;
    PFN_vkGetSemaphoreFdKHR get_semaphore_fd;
    PFN_vkImportSemaphoreFdKHR import_semaphore_fd;
};

// `vulkan` starts zeroed, and needs finishing even after a failure.
bool vulkan_init(struct vulkan *vulkan, const struct route_options *options, struct error *error);
void vulkan_finish(struct vulkan *vulkan);

// Starts recording the command buffer, whose last submission must have completed.
bool vulkan_begin(const struct vulkan *vulkan, struct error *error);

// The first of the memory types in `allowed` with all the `wanted` properties, or -1.
int vulkan_memory_type(const struct vulkan *vulkan, uint32_t allowed, VkMemoryPropertyFlags wanted);

// Calls a Vulkan function, and names it and its answer if it fails.
#define VK_CALL(error, function, ...) vulkan_check(function(__VA_ARGS__), #function, error)
bool vulkan_check(VkResult result, const char *call, struct error *error);
