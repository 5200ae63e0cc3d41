// A Vulkan buffer with an allocation of its own.
#pragma once

#include "route/vulkan/device.h"

enum buffer_kind {
    BUFFER_PRIVATE,  // the GPU's alone
    BUFFER_UPLOAD,   // mapped: the CPU writes it
    BUFFER_READBACK, // mapped: the CPU reads it
    BUFFER_FOR_CUDA, // exportable
    BUFFER_DMABUF,   // exportable
};

struct vulkan_buffer {
    VkBuffer buffer;
    VkDeviceMemory memory;
    size_t allocated;
    void *mapped;
    VkExternalMemoryHandleTypeFlagBits handle_type;
};

// Needs finishing even after a failure. Finishing leaves it zeroed, and may be repeated.
bool vulkan_buffer_init(struct vulkan_buffer *buffer, const struct vulkan *vulkan,
                        enum buffer_kind kind, size_t size, struct error *error);
void vulkan_buffer_finish(struct vulkan_buffer *buffer, const struct vulkan *vulkan);

// The caller owns the descriptor.
bool vulkan_export_memory(const struct vulkan *vulkan, VkDeviceMemory memory,
                          VkExternalMemoryHandleTypeFlagBits type, int *fd, struct error *error);
