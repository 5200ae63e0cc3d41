#include "route/vulkan/device.h"

#include <sys/sysmacros.h>

#include "base/text.h"

enum {
    MAX_DEVICES = 32,
    MAX_FAMILIES = 16
};

static const char *const required_extensions[] = {
    VK_EXT_EXTERNAL_MEMORY_DMA_BUF_EXTENSION_NAME,
    VK_EXT_IMAGE_DRM_FORMAT_MODIFIER_EXTENSION_NAME,
    VK_EXT_QUEUE_FAMILY_FOREIGN_EXTENSION_NAME,
    VK_KHR_EXTERNAL_MEMORY_FD_EXTENSION_NAME,
};

static const char *result_name(VkResult result)
{
    switch (result) {
#define NAME(code) \
    case code:     \
        return #code
        NAME(VK_TIMEOUT);
        NAME(VK_ERROR_OUT_OF_HOST_MEMORY);
        NAME(VK_ERROR_OUT_OF_DEVICE_MEMORY);
        NAME(VK_ERROR_INITIALIZATION_FAILED);
        NAME(VK_ERROR_DEVICE_LOST);
        NAME(VK_ERROR_INCOMPATIBLE_DRIVER);
        NAME(VK_ERROR_FORMAT_NOT_SUPPORTED);
        NAME(VK_ERROR_INVALID_EXTERNAL_HANDLE);
        NAME(VK_ERROR_INVALID_DRM_FORMAT_MODIFIER_PLANE_LAYOUT_EXT);
#undef NAME
    default:
        return "VkResult";
    }
}

bool vulkan_check(VkResult result, const char *call, struct error *error)
{
    return result == VK_SUCCESS || fail(error, "%s: %s (%d)", call, result_name(result), result);
}

static bool has_extension(VkPhysicalDevice physical, const char *name)
{
    uint32_t count = 0;
    vkEnumerateDeviceExtensionProperties(physical, NULL, &count, NULL);
    VkExtensionProperties *extensions = allocate((count + 1) * sizeof *extensions);
    vkEnumerateDeviceExtensionProperties(physical, NULL, &count, extensions);
    bool found = false;
    for (uint32_t i = 0; i < count && !found; i++)
        found = strcmp(extensions[i].extensionName, name) == 0;
    free(extensions);
    return found;
}

// Fills in what is known of `vulkan->physical`, and fails if it cannot import dmabufs.
static bool identify(struct vulkan *vulkan, struct gpu_identity *gpu, struct error *error)
{
    VkPhysicalDeviceDrmPropertiesEXT drm = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRM_PROPERTIES_EXT};
    VkPhysicalDeviceDriverProperties driver = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
    VkPhysicalDeviceIDProperties id = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_ID_PROPERTIES, &driver};
    VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                       .pNext = &id};
    if (has_extension(vulkan->physical, VK_EXT_PHYSICAL_DEVICE_DRM_EXTENSION_NAME))
        driver.pNext = &drm;
    vkGetPhysicalDeviceProperties2(vulkan->physical, &all);

    TEXT_COPY(vulkan->name, all.properties.deviceName);
    vulkan->render_node = drm.hasRender ? makedev(drm.renderMajor, drm.renderMinor) : 0;
    vulkan->is_nvidia = driver.driverID == VK_DRIVER_ID_NVIDIA_PROPRIETARY;
    gpu->name = vulkan->name;
    gpu->render_node = vulkan->render_node;
    gpu->software = all.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
    memcpy(gpu->uuid, id.deviceUUID, sizeof gpu->uuid);

    if (all.properties.apiVersion < VK_API_VERSION_1_2)
        return fail(error, "%s lacks Vulkan 1.2: update its driver", gpu->name);
    for (size_t i = 0; i < ARRAY_SIZE(required_extensions); i++) {
        if (!has_extension(vulkan->physical, required_extensions[i]))
            return fail(error, "%s lacks %s: %s", gpu->name, required_extensions[i],
                        gpu_import_remedy(gpu));
    }
    return true;
}

static bool pick_device(struct vulkan *vulkan, const struct route_options *options,
                        struct error *error)
{
    VkPhysicalDevice devices[MAX_DEVICES];
    uint32_t count = MAX_DEVICES;
    if (vkEnumeratePhysicalDevices(vulkan->instance, &count, devices) < 0 || count == 0)
        return fail(error, "Vulkan finds no device: " GPU_DRIVER_REMEDY);

    struct gpu_search search = {options, .error = error};
    for (uint32_t i = 0; i < count; i++) {
        struct gpu_identity gpu = {0};
        vulkan->physical = devices[i];
        if (gpu_search_try(&search, identify(vulkan, &gpu, &search.reason) ? &gpu : NULL))
            return true;
    }
    return false;
}

// The first that can compute, which is the one that everything else uses too. On an H100 the
// compute-only family is no faster, and releasing an image from it loses the device.
static uint32_t pick_queue_family(VkPhysicalDevice physical)
{
    VkQueueFamilyProperties families[MAX_FAMILIES];
    uint32_t count = MAX_FAMILIES, family = 0;
    vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, families);
    while (family + 1 < count && !(families[family].queueFlags & VK_QUEUE_COMPUTE_BIT))
        family++;
    return family;
}

static bool can_import_sync_files(VkPhysicalDevice physical)
{
    VkPhysicalDeviceExternalSemaphoreInfo info = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_SEMAPHORE_INFO,
        .handleType = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_SYNC_FD_BIT,
    };
    VkExternalSemaphoreProperties properties = {
        .sType = VK_STRUCTURE_TYPE_EXTERNAL_SEMAPHORE_PROPERTIES};
    vkGetPhysicalDeviceExternalSemaphoreProperties(physical, &info, &properties);
    return properties.externalSemaphoreFeatures & VK_EXTERNAL_SEMAPHORE_FEATURE_IMPORTABLE_BIT;
}

static bool create_device(struct vulkan *vulkan, struct error *error)
{
    const char *extensions[ARRAY_SIZE(required_extensions) + 1];
    memcpy(extensions, required_extensions, sizeof required_extensions);
    uint32_t count = ARRAY_SIZE(required_extensions);
    if (has_extension(vulkan->physical, VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME)) {
        extensions[count++] = VK_KHR_EXTERNAL_SEMAPHORE_FD_EXTENSION_NAME;
        vulkan->imports_sync_files = can_import_sync_files(vulkan->physical);
    }

    vulkan->queue_family = pick_queue_family(vulkan->physical);
    VkDeviceQueueCreateInfo queue = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
        .queueFamilyIndex = vulkan->queue_family,
        .queueCount = 1,
        .pQueuePriorities = &(float){1},
    };
    VkPhysicalDeviceVulkan12Features features = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES,
        .timelineSemaphore = VK_TRUE,
    };
    VkDeviceCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
        .pNext = &features,
        .queueCreateInfoCount = 1,
        .pQueueCreateInfos = &queue,
        .enabledExtensionCount = count,
        .ppEnabledExtensionNames = extensions,
    };
    if (!VK_CALL(error, vkCreateDevice, vulkan->physical, &info, NULL, &vulkan->device))
        return false;

    vkGetDeviceQueue(vulkan->device, vulkan->queue_family, 0, &vulkan->queue);
#define LOAD(name) (PFN_##name) vkGetDeviceProcAddr(vulkan->device, #name)
    vulkan->get_memory_fd = LOAD(vkGetMemoryFdKHR);
    vulkan->get_memory_fd_properties = LOAD(vkGetMemoryFdPropertiesKHR);
    vulkan->get_semaphore_fd = LOAD(vkGetSemaphoreFdKHR);
    vulkan->import_semaphore_fd = LOAD(vkImportSemaphoreFdKHR);
#undef LOAD
    return true;
}

static bool create_commands(struct vulkan *vulkan, struct error *error)
{
    VkCommandPoolCreateInfo pool = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
        .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
        .queueFamilyIndex = vulkan->queue_family,
    };
    if (!VK_CALL(error, vkCreateCommandPool, vulkan->device, &pool, NULL, &vulkan->pool))
        return false;
    VkCommandBufferAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
        .commandPool = vulkan->pool,
        .commandBufferCount = 1,
    };
    return VK_CALL(error, vkAllocateCommandBuffers, vulkan->device, &info, &vulkan->commands);
}

bool vulkan_init(struct vulkan *vulkan, const struct route_options *options, struct error *error)
{
    VkApplicationInfo application = {
        .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
        .pApplicationName = "punktd",
        .apiVersion = VK_API_VERSION_1_2,
    };
    VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                 .pApplicationInfo = &application};
    if (!VK_CALL(error, vkCreateInstance, &info, NULL, &vulkan->instance))
        return fail(error, "%s: " GPU_DRIVER_REMEDY, error->text);
    return pick_device(vulkan, options, error) && create_device(vulkan, error) &&
           create_commands(vulkan, error);
}

void vulkan_finish(struct vulkan *vulkan)
{
    if (vulkan->device) {
        vkDestroyCommandPool(vulkan->device, vulkan->pool, NULL);
        vkDestroyDevice(vulkan->device, NULL);
    }
    if (vulkan->instance)
        vkDestroyInstance(vulkan->instance, NULL);
}

bool vulkan_begin(const struct vulkan *vulkan, struct error *error)
{
    VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                     .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    return VK_CALL(error, vkBeginCommandBuffer, vulkan->commands, &info);
}

int vulkan_memory_type(const struct vulkan *vulkan, uint32_t allowed, VkMemoryPropertyFlags wanted)
{
    VkPhysicalDeviceMemoryProperties memory;
    vkGetPhysicalDeviceMemoryProperties(vulkan->physical, &memory);
    for (uint32_t i = 0; i < memory.memoryTypeCount; i++) {
        if ((allowed >> i & 1) && (memory.memoryTypes[i].propertyFlags & wanted) == wanted)
            return (int)i;
    }
    return -1;
}
