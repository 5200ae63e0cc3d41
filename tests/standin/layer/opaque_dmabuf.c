// A Vulkan layer for a driver that has modifiers but no dmabufs. It offers
// VK_EXT_external_memory_dma_buf and carries it out with opaque descriptors, which is what the
// test producer sends there. Turn it on with VK_LAYER_PATH=its folder and
// VK_INSTANCE_LAYERS=VK_LAYER_PUNKTD_opaque_dmabuf.
//
// STANDIN_FAIL (strict.h) takes vkQueueSubmit, vkQueueSubmit2, vkCreateImage and
// vkGetMemoryFdPropertiesKHR, and importDmabuf for a vkAllocateMemory that imports one.
//
// Such a driver has no sync files either. With STANDIN_SYNC_FILES, any descriptor is taken for one,
// which signals when it becomes readable. The GPU then really waits for it.
#include "../strict.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define VK_NO_PROTOTYPES
#include <vulkan/vk_layer.h>

#define EXTENSION VK_EXT_EXTERNAL_MEMORY_DMA_BUF_EXTENSION_NAME
#define DMABUF VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT
#define SYNC_FILE VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_SYNC_FD_BIT
#define OPAQUE VK_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD_BIT

#define INSTANCE_CALLS(X)                        \
    X(vkEnumerateDeviceExtensionProperties)      \
    X(vkGetPhysicalDeviceImageFormatProperties2) \
    X(vkGetPhysicalDeviceExternalSemaphoreProperties)
#define DEVICE_CALLS(X)           \
    X(vkCreateImage)              \
    X(vkAllocateMemory)           \
    X(vkGetMemoryFdKHR)           \
    X(vkGetMemoryFdPropertiesKHR) \
    X(vkImportSemaphoreFdKHR)     \
    X(vkDestroyDevice)            \
    X(vkQueueSubmit)              \
    X(vkQueueSubmit2)

// What lies under this layer, for one instance or one device.
struct below {
    struct below *next;
    void *key;
    VkInstance instance;
    PFN_vkGetInstanceProcAddr instance_address;
    PFN_vkGetPhysicalDeviceMemoryProperties memory_properties;
    PFN_vkGetDeviceProcAddr device_address;
    bool has_extension;
    uint32_t local_memory_types;
#define MEMBER(name) PFN_##name name;
    INSTANCE_CALLS(MEMBER)
    DEVICE_CALLS(MEMBER)
};

// Entries are never removed: when a key comes again, the newer one hides the older.
static struct below *entries;
static pthread_mutex_t entries_lock = PTHREAD_MUTEX_INITIALIZER;

// The loader puts the same pointer first in an instance or device and in all its children.
static void *key_of(const void *handle)
{
    return *(void *const *)handle;
}

static void remember(const void *handle, struct below below)
{
    struct below *entry = malloc(sizeof *entry);
    REQUIRE(entry, "out of memory");
    *entry = below;
    entry->key = key_of(handle);
    pthread_mutex_lock(&entries_lock);
    entry->next = entries;
    entries = entry;
    pthread_mutex_unlock(&entries_lock);
}

static const struct below *below_of(const void *handle)
{
    pthread_mutex_lock(&entries_lock);
    const struct below *entry = entries;
    pthread_mutex_unlock(&entries_lock);
    while (entry && entry->key != key_of(handle))
        entry = entry->next;
    REQUIRE(entry, "the layer does not know %p", handle);
    return entry;
}

// The result is not const: a struct in the middle of a chain cannot be replaced without knowing
// all before it, so it is changed in place and changed back. The client's must be writable.
static void *find_struct(const void *chain, VkStructureType type)
{
    const VkBaseInStructure *each = chain;
    while (each && each->sType != type)
        each = each->pNext;
    return (void *)each;
}

static VkResult vkEnumerateDeviceExtensionProperties(VkPhysicalDevice gpu, const char *layer,
                                                     uint32_t *count, VkExtensionProperties *list)
{
    PFN_vkEnumerateDeviceExtensionProperties enumerate =
        below_of(gpu)->vkEnumerateDeviceExtensionProperties;
    uint32_t room = list ? *count : 0;
    VkResult result = enumerate(gpu, layer, count, list);
    if (layer || result != VK_SUCCESS)
        return result;
    for (uint32_t i = 0; list && i < *count; i++)
        if (strcmp(list[i].extensionName, EXTENSION) == 0)
            return VK_SUCCESS;
    if (list && *count == room)
        return VK_INCOMPLETE;
    if (list)
        list[*count] = (VkExtensionProperties){EXTENSION, 1};
    ++*count;
    return VK_SUCCESS;
}

static VkResult
vkGetPhysicalDeviceImageFormatProperties2(VkPhysicalDevice gpu,
                                          const VkPhysicalDeviceImageFormatInfo2 *info,
                                          VkImageFormatProperties2 *answer)
{
    const struct below *below = below_of(gpu);
    VkPhysicalDeviceExternalImageFormatInfo *external =
        find_struct(info, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_IMAGE_FORMAT_INFO);
    if (!external || external->handleType != DMABUF)
        return below->vkGetPhysicalDeviceImageFormatProperties2(gpu, info, answer);

    external->handleType = OPAQUE;
    VkResult result = below->vkGetPhysicalDeviceImageFormatProperties2(gpu, info, answer);
    external->handleType = DMABUF;
    VkExternalImageFormatProperties *properties =
        find_struct(answer, VK_STRUCTURE_TYPE_EXTERNAL_IMAGE_FORMAT_PROPERTIES);
    if (result == VK_SUCCESS && properties)
        properties->externalMemoryProperties.compatibleHandleTypes |= DMABUF;
    return result;
}

static VkResult vkCreateImage(VkDevice device, const VkImageCreateInfo *info,
                              const VkAllocationCallbacks *allocator, VkImage *image)
{
    const struct below *below = below_of(device);
    VkExternalMemoryImageCreateInfo *external =
        find_struct(info, VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO);
    if (!external || external->handleTypes != DMABUF)
        return below->vkCreateImage(device, info, allocator, image);

    STRICT_CALL();
    REQUIRE(below->has_extension, EXTENSION " is not enabled");
    if (fault)
        return fault;
    external->handleTypes = OPAQUE;
    VkResult result = below->vkCreateImage(device, info, allocator, image);
    external->handleTypes = DMABUF;
    return result;
}

static VkResult importDmabuf(VkDevice device, const VkMemoryAllocateInfo *info,
                             VkImportMemoryFdInfoKHR *import,
                             const VkAllocationCallbacks *allocator, VkDeviceMemory *memory)
{
    STRICT_CALL();
    const struct below *below = below_of(device);
    REQUIRE(below->has_extension, EXTENSION " is not enabled");
    REQUIRE(fcntl(import->fd, F_GETFD) >= 0, "descriptor %d is not open", import->fd);
    REQUIRE(below->local_memory_types >> info->memoryTypeIndex & 1,
            "vkGetMemoryFdPropertiesKHR does not offer memory type %u", info->memoryTypeIndex);
    if (fault)
        return fault;
    import->handleType = OPAQUE;
    VkResult result = below->vkAllocateMemory(device, info, allocator, memory);
    import->handleType = DMABUF;
    strict_note("size=%llu type=%u result=%d", (unsigned long long)info->allocationSize,
                info->memoryTypeIndex, result);
    return result;
}

static VkResult vkAllocateMemory(VkDevice device, const VkMemoryAllocateInfo *info,
                                 const VkAllocationCallbacks *allocator, VkDeviceMemory *memory)
{
    VkImportMemoryFdInfoKHR *import =
        find_struct(info, VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR);
    if (import && import->handleType == DMABUF)
        return importDmabuf(device, info, import, allocator, memory);
    STRICT_CALL();
    if (fault)
        return fault;
    VkExportMemoryAllocateInfo *export =
        find_struct(info, VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO);
    bool renamed = export && export->handleTypes == DMABUF;
    if (renamed)
        export->handleTypes = OPAQUE;
    VkResult result = below_of(device)->vkAllocateMemory(device, info, allocator, memory);
    if (renamed)
        export->handleTypes = DMABUF;
    return result;
}

static VkResult vkGetMemoryFdKHR(VkDevice device, const VkMemoryGetFdInfoKHR *info, int *fd)
{
    VkMemoryGetFdInfoKHR opaque = *info;
    opaque.handleType = OPAQUE;
    return below_of(device)->vkGetMemoryFdKHR(device, &opaque, fd);
}

// Vulkan has no such query for an opaque descriptor. The producer's memory is on the device.
static VkResult vkGetMemoryFdPropertiesKHR(VkDevice device, VkExternalMemoryHandleTypeFlagBits type,
                                           int fd, VkMemoryFdPropertiesKHR *answer)
{
    STRICT_CALL();
    REQUIRE(type == DMABUF, "handle type %#x is not a dmabuf", type);
    REQUIRE(fcntl(fd, F_GETFD) >= 0, "descriptor %d is not open", fd);
    if (!fault)
        answer->memoryTypeBits = below_of(device)->local_memory_types;
    return fault;
}

static void
vkGetPhysicalDeviceExternalSemaphoreProperties(VkPhysicalDevice gpu,
                                               const VkPhysicalDeviceExternalSemaphoreInfo *info,
                                               VkExternalSemaphoreProperties *answer)
{
    below_of(gpu)->vkGetPhysicalDeviceExternalSemaphoreProperties(gpu, info, answer);
    if (info->handleType == SYNC_FILE && strict_setting("STANDIN_SYNC_FILES", 0))
        answer->externalSemaphoreFeatures |= VK_EXTERNAL_SEMAPHORE_FEATURE_IMPORTABLE_BIT;
}

// The one sync file that is imported. The next submission waits for a timeline in its place.
static struct {
    VkDevice device;
    VkSemaphore imported_into, timeline;
    uint64_t value;
    int fd;
    pthread_t thread;
} sync_file;

#define BELOW(device, name) ((PFN_##name)below_of(device)->device_address(device, #name))

static void *signal_when_readable(void *unused)
{
    poll(&(struct pollfd){sync_file.fd, POLLIN}, 1, -1);
    close(sync_file.fd);
    VkSemaphoreSignalInfo info = {VK_STRUCTURE_TYPE_SEMAPHORE_SIGNAL_INFO, NULL, sync_file.timeline,
                                  sync_file.value};
    BELOW(sync_file.device, vkSignalSemaphore)(sync_file.device, &info);
    return unused;
}

static VkResult vkImportSemaphoreFdKHR(VkDevice device, const VkImportSemaphoreFdInfoKHR *info)
{
    if (info->handleType != SYNC_FILE || !strict_setting("STANDIN_SYNC_FILES", 0))
        return below_of(device)->vkImportSemaphoreFdKHR(device, info);
    STRICT_CALL();
    REQUIRE(info->flags & VK_SEMAPHORE_IMPORT_TEMPORARY_BIT, "a sync file's import is temporary");
    VkSemaphoreTypeCreateInfo type = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO, NULL,
                                      VK_SEMAPHORE_TYPE_TIMELINE, sync_file.value};
    VkSemaphoreCreateInfo timeline = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type, 0};
    if (sync_file.device)
        pthread_join(sync_file.thread, NULL);
    else
        BELOW(device, vkCreateSemaphore)(device, &timeline, NULL, &sync_file.timeline);
    sync_file.device = device;
    sync_file.imported_into = info->semaphore;
    sync_file.fd = info->fd;
    sync_file.value++;
    REQUIRE(pthread_create(&sync_file.thread, NULL, signal_when_readable, NULL) == 0, "no thread");
    return VK_SUCCESS;
}

static void vkDestroyDevice(VkDevice device, const VkAllocationCallbacks *allocator)
{
    if (device == sync_file.device) {
        pthread_join(sync_file.thread, NULL);
        BELOW(device, vkDestroySemaphore)(device, sync_file.timeline, NULL);
        sync_file.device = NULL;
    }
    below_of(device)->vkDestroyDevice(device, allocator);
}

static VkResult vkQueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *submits,
                              VkFence fence)
{
    STRICT_CALL();
    for (uint32_t i = 0; count && sync_file.imported_into && i < submits->waitSemaphoreCount; i++) {
        if (submits->pWaitSemaphores[i] != sync_file.imported_into)
            continue;
        const VkTimelineSemaphoreSubmitInfo *values =
            find_struct(submits, VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO);
        ((VkSemaphore *)submits->pWaitSemaphores)[i] = sync_file.timeline;
        ((uint64_t *)values->pWaitSemaphoreValues)[i] = sync_file.value;
        sync_file.imported_into = VK_NULL_HANDLE;
    }
    return fault ? fault : below_of(queue)->vkQueueSubmit(queue, count, submits, fence);
}

static VkResult vkQueueSubmit2(VkQueue queue, uint32_t count, const VkSubmitInfo2 *submits,
                               VkFence fence)
{
    STRICT_CALL();
    return fault ? fault : below_of(queue)->vkQueueSubmit2(queue, count, submits, fence);
}

static VkResult vkCreateInstance(const VkInstanceCreateInfo *info,
                                 const VkAllocationCallbacks *allocator, VkInstance *instance)
{
    VkLayerInstanceCreateInfo *link =
        find_struct(info, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO);
    while (link->function != VK_LAYER_LINK_INFO)
        link = find_struct(link->pNext, link->sType);
    PFN_vkGetInstanceProcAddr address = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;

    PFN_vkCreateInstance create = (PFN_vkCreateInstance)address(NULL, "vkCreateInstance");
    VkResult result = create(info, allocator, instance);
    if (result != VK_SUCCESS)
        return result;
    struct below below = {.instance = *instance, .instance_address = address};
    below.memory_properties = (PFN_vkGetPhysicalDeviceMemoryProperties)address(
        *instance, "vkGetPhysicalDeviceMemoryProperties");
#define LOAD_FROM_INSTANCE(name) below.name = (PFN_##name)address(*instance, #name);
    INSTANCE_CALLS(LOAD_FROM_INSTANCE)
    remember(*instance, below);
    return VK_SUCCESS;
}

static uint32_t local_memory_types(VkPhysicalDevice gpu)
{
    VkPhysicalDeviceMemoryProperties memory;
    below_of(gpu)->memory_properties(gpu, &memory);
    uint32_t types = 0;
    for (uint32_t i = 0; i < memory.memoryTypeCount; i++)
        if (memory.memoryTypes[i].propertyFlags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT)
            types |= 1u << i;
    return types;
}

static VkResult vkCreateDevice(VkPhysicalDevice gpu, const VkDeviceCreateInfo *info,
                               const VkAllocationCallbacks *allocator, VkDevice *device)
{
    VkLayerDeviceCreateInfo *link = find_struct(info, VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO);
    while (link->function != VK_LAYER_LINK_INFO)
        link = find_struct(link->pNext, link->sType);
    const VkLayerDeviceLink *next = link->u.pLayerInfo;
    link->u.pLayerInfo = next->pNext;

    const char *names[256];
    REQUIRE(info->enabledExtensionCount <= COUNT(names), "too many extensions");
    VkDeviceCreateInfo stripped = *info;
    stripped.ppEnabledExtensionNames = names;
    stripped.enabledExtensionCount = 0;
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++)
        if (strcmp(info->ppEnabledExtensionNames[i], EXTENSION) != 0)
            names[stripped.enabledExtensionCount++] = info->ppEnabledExtensionNames[i];

    PFN_vkCreateDevice create = (PFN_vkCreateDevice)next->pfnNextGetInstanceProcAddr(
        below_of(gpu)->instance, "vkCreateDevice");
    struct below below = {
        .device_address = next->pfnNextGetDeviceProcAddr,
        .has_extension = stripped.enabledExtensionCount < info->enabledExtensionCount,
        .local_memory_types = local_memory_types(gpu),
    };
    VkResult result = create(gpu, &stripped, allocator, device);
    if (result != VK_SUCCESS)
        return result;
#define LOAD_FROM_DEVICE(name) below.name = (PFN_##name)below.device_address(*device, #name);
    DEVICE_CALLS(LOAD_FROM_DEVICE)
    remember(*device, below);
    return VK_SUCCESS;
}

#define OFFER(call)               \
    if (strcmp(name, #call) == 0) \
        return (PFN_vkVoidFunction)(call);

static PFN_vkVoidFunction vkGetDeviceProcAddr(VkDevice device, const char *name)
{
    OFFER(vkGetDeviceProcAddr)
    PFN_vkVoidFunction theirs = below_of(device)->device_address(device, name);
    if (theirs) {
        DEVICE_CALLS(OFFER)
    }
    return theirs;
}

static PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance instance, const char *name)
{
    OFFER(vkGetInstanceProcAddr)
    OFFER(vkGetDeviceProcAddr)
    OFFER(vkCreateInstance)
    OFFER(vkCreateDevice)
    INSTANCE_CALLS(OFFER)
    return instance ? below_of(instance)->instance_address(instance, name) : NULL;
}

EXPORT VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *interface)
{
    interface->loaderLayerInterfaceVersion = 2;
    interface->pfnGetInstanceProcAddr = vkGetInstanceProcAddr;
    interface->pfnGetDeviceProcAddr = vkGetDeviceProcAddr;
    interface->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}
