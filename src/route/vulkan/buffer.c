#include "route/vulkan/buffer.h"

#define LOCAL VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT
#define MAPPABLE (VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT)

static const struct {
    VkMemoryPropertyFlags needed, preferred;
    VkExternalMemoryHandleTypeFlagBits handle_type;
} kinds[] = {
    [BUFFER_PRIVATE] = {0, LOCAL, 0},
    [BUFFER_UPLOAD] = {MAPPABLE, LOCAL, 0},
    [BUFFER_READBACK] = {MAPPABLE, VK_MEMORY_PROPERTY_HOST_CACHED_BIT, 0},
    [BUFFER_FOR_CUDA] = {LOCAL, 0, VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT},
    [BUFFER_DMABUF] = {0, LOCAL, VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT},
};

static bool allocate_memory(struct vulkan_buffer *buffer, const struct vulkan *vulkan,
                            VkMemoryPropertyFlags properties, struct error *error)
{
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(vulkan->device, buffer->buffer, &needs);
    int type = vulkan_memory_type(vulkan, needs.memoryTypeBits, properties);
    if (type < 0)
        return fail(error, "%s has no memory with the properties 0x%x", vulkan->name, properties);

    VkExportMemoryAllocateInfo export = {.sType = VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO,
                                         .handleTypes = buffer->handle_type};
    VkMemoryDedicatedAllocateInfo dedicated = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO,
        .pNext = buffer->handle_type ? &export : NULL,
        .buffer = buffer->buffer,
    };
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &dedicated, needs.size,
                                 type};
    buffer->allocated = needs.size;
    return VK_CALL(error, vkAllocateMemory, vulkan->device, &info, NULL, &buffer->memory);
}

bool vulkan_buffer_init(struct vulkan_buffer *buffer, const struct vulkan *vulkan,
                        enum buffer_kind kind, size_t size, struct error *error)
{
    *buffer = (struct vulkan_buffer){.handle_type = kinds[kind].handle_type};
    VkExternalMemoryBufferCreateInfo external = {
        .sType = VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_BUFFER_CREATE_INFO,
        .handleTypes = buffer->handle_type,
    };
    VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .pNext = buffer->handle_type ? &external : NULL,
        .size = size,
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_UNIFORM_BUFFER_BIT |
                 VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
    };
    VkMemoryPropertyFlags needed = kinds[kind].needed;
    return VK_CALL(error, vkCreateBuffer, vulkan->device, &info, NULL, &buffer->buffer) &&
           (allocate_memory(buffer, vulkan, needed | kinds[kind].preferred, error) ||
            allocate_memory(buffer, vulkan, needed, error)) &&
           VK_CALL(error, vkBindBufferMemory, vulkan->device, buffer->buffer, buffer->memory, 0) &&
           (!(needed & MAPPABLE) || VK_CALL(error, vkMapMemory, vulkan->device, buffer->memory, 0,
                                            VK_WHOLE_SIZE, 0, &buffer->mapped));
}

void vulkan_buffer_finish(struct vulkan_buffer *buffer, const struct vulkan *vulkan)
{
    vkDestroyBuffer(vulkan->device, buffer->buffer, NULL);
    vkFreeMemory(vulkan->device, buffer->memory, NULL);
    *buffer = (struct vulkan_buffer){0};
}

bool vulkan_export_memory(const struct vulkan *vulkan, VkDeviceMemory memory,
                          VkExternalMemoryHandleTypeFlagBits type, int *fd, struct error *error)
{
    VkMemoryGetFdInfoKHR info = {VK_STRUCTURE_TYPE_MEMORY_GET_FD_INFO_KHR, NULL, memory, type};
    return vulkan_check(vulkan->get_memory_fd(vulkan->device, &info, fd), "vkGetMemoryFdKHR",
                        error);
}
