#include "tiled_device.h"

#include <drm_fourcc.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_LISTED = 64
};

// What NVIDIA's driver gives a screen: blocks 16 GOBs high, with no compression.
#define USUAL_MODIFIER DRM_FORMAT_MOD_NVIDIA_BLOCK_LINEAR_2D(0, 1, 2, 0x06, 4)

static const char *const extensions[] = {
    VK_EXT_IMAGE_DRM_FORMAT_MODIFIER_EXTENSION_NAME,
    VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME,
};

static bool has_modifiers(VkPhysicalDevice physical)
{
    uint32_t count = 0;
    MUST_VK(vkEnumerateDeviceExtensionProperties(physical, NULL, &count, NULL));
    VkExtensionProperties *list = allocate((count + 1) * sizeof(*list));
    MUST_VK(vkEnumerateDeviceExtensionProperties(physical, NULL, &count, list));
    bool found = false;
    for (uint32_t i = 0; i < count; i++)
        found |= strcmp(list[i].extensionName, extensions[0]) == 0;
    free(list);
    return found;
}

static VkPhysicalDevice find_physical(VkInstance instance)
{
    VkPhysicalDevice list[MAX_LISTED];
    uint32_t count = MAX_LISTED;
    MUST_VK(vkEnumeratePhysicalDevices(instance, &count, list));
    for (uint32_t i = 0; i < count; i++)
        if (has_modifiers(list[i]))
            return list[i];
    fail("no Vulkan device has %s", extensions[0]);
}

static uint32_t find_family(VkPhysicalDevice physical)
{
    VkQueueFamilyProperties list[MAX_LISTED];
    uint32_t count = MAX_LISTED;
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, list);
    for (uint32_t i = 0; i < count; i++)
        if (list[i].queueFlags & (VK_QUEUE_GRAPHICS_BIT | VK_QUEUE_COMPUTE_BIT))
            return i;
    fail("the Vulkan device has no queue that copies any rectangle");
}

static void open_device(struct tiled_device *device)
{
    VkDeviceQueueCreateInfo queue = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
        .queueFamilyIndex = device->family,
        .queueCount = 1,
        .pQueuePriorities = &(float){1},
    };
    VkDeviceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .queueCreateInfoCount = 1,
        .pQueueCreateInfos = &queue,
        .enabledExtensionCount = sizeof(extensions) / sizeof(*extensions),
        .ppEnabledExtensionNames = extensions,
    };
    MUST_VK(vkCreateDevice(device->physical, &info, NULL, &device->handle));
    vkGetDeviceQueue(device->handle, device->family, 0, &device->queue);
}

static void make_commands(struct tiled_device *device)
{
    VkCommandPoolCreateInfo pool = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
        .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
        .queueFamilyIndex = device->family,
    };
    MUST_VK(vkCreateCommandPool(device->handle, &pool, NULL, &device->pool));
    VkCommandBufferAllocateInfo commands = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = device->pool,
        .commandBufferCount = 1,
    };
    MUST_VK(vkAllocateCommandBuffers(device->handle, &commands, &device->commands));
    VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
    MUST_VK(vkCreateFence(device->handle, &fence, NULL, &device->fence));
}

struct tiled_device *tiled_device_create(void)
{
    struct tiled_device *device = allocate(sizeof(*device));
    VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                     .apiVersion = VK_API_VERSION_1_2};
    VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                 .pApplicationInfo = &application};
    MUST_VK(vkCreateInstance(&info, NULL, &device->instance));
    device->physical = find_physical(device->instance);
    device->family = find_family(device->physical);
    open_device(device);
    make_commands(device);
    return device;
}

void tiled_device_destroy(struct tiled_device *device)
{
    vkDestroyFence(device->handle, device->fence, NULL);
    vkDestroyCommandPool(device->handle, device->pool, NULL);
    vkDestroyDevice(device->handle, NULL);
    vkDestroyInstance(device->instance, NULL);
    free(device);
}

size_t tiled_device_modifiers(const struct tiled_device *device, VkFormat format,
                              uint64_t *modifiers, size_t limit)
{
    VkDrmFormatModifierPropertiesEXT found[MAX_LISTED];
    VkDrmFormatModifierPropertiesListEXT list = {
        .sType = VK_STRUCTURE_TYPE_DRM_FORMAT_MODIFIER_PROPERTIES_LIST_EXT,
        .drmFormatModifierCount = MAX_LISTED,
        .pDrmFormatModifierProperties = found,
    };
    VkFormatProperties2 properties = {.sType = VK_STRUCTURE_TYPE_FORMAT_PROPERTIES_2,
                                      .pNext = &list};
    vkGetPhysicalDeviceFormatProperties2(device->physical, format, &properties);

    size_t count = 0;
    for (uint32_t i = 0; i < list.drmFormatModifierCount && count < limit; i++) {
        if (found[i].drmFormatModifierPlaneCount != 1 ||
            !(found[i].drmFormatModifierTilingFeatures & VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT))
            continue;
        modifiers[count++] = found[i].drmFormatModifier;
        if (found[i].drmFormatModifier == USUAL_MODIFIER) {
            modifiers[count - 1] = modifiers[0];
            modifiers[0] = USUAL_MODIFIER;
        }
    }
    return count;
}
