#include "route/vulkan/image.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "route/vulkan/buffer.h"

#define DMABUF VK_EXTERNAL_MEMORY_HANDLE_TYPE_DMA_BUF_BIT_EXT

static const VkFormat formats[PIXEL_FORMAT_COUNT] = {
#define X(name, drm, vulkan, ...) VK_FORMAT_##vulkan,
    PIXEL_FORMATS(X)
#undef X
};

static const VkImageSubresourceRange whole = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};

struct modifier_list {
    uint32_t count;
    VkDrmFormatModifierPropertiesEXT entries[64];
};

static void list_modifiers(const struct vulkan *vulkan, VkFormat format, struct modifier_list *list)
{
    VkDrmFormatModifierPropertiesListEXT query = {
        .sType = VK_STRUCTURE_TYPE_DRM_FORMAT_MODIFIER_PROPERTIES_LIST_EXT};
    VkFormatProperties2 properties = {.sType = VK_STRUCTURE_TYPE_FORMAT_PROPERTIES_2,
                                      .pNext = &query};
    vkGetPhysicalDeviceFormatProperties2(vulkan->physical, format, &properties);
    *list =
        (struct modifier_list){min_int(query.drmFormatModifierCount, ARRAY_SIZE(list->entries))};
    query.drmFormatModifierCount = list->count;
    query.pDrmFormatModifierProperties = list->entries;
    if (list->count)
        vkGetPhysicalDeviceFormatProperties2(vulkan->physical, format, &properties);
}

static int plane_count(const struct vulkan *vulkan, const struct buffer *buffer)
{
    struct modifier_list list;
    list_modifiers(vulkan, formats[buffer->format], &list);
    for (uint32_t i = 0; i < list.count; i++) {
        if (list.entries[i].drmFormatModifier == buffer->modifier)
            return (int)list.entries[i].drmFormatModifierPlaneCount;
    }
    return 0;
}

// The largest dmabuf of this kind that can be imported; zero when none can.
static VkExtent3D import_limit(const struct vulkan *vulkan, VkFormat format, uint64_t modifier)
{
    VkPhysicalDeviceImageDrmFormatModifierInfoEXT tiling = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_IMAGE_DRM_FORMAT_MODIFIER_INFO_EXT,
        .drmFormatModifier = modifier,
    };
    VkPhysicalDeviceExternalImageFormatInfo external = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_EXTERNAL_IMAGE_FORMAT_INFO, &tiling, DMABUF};
    VkPhysicalDeviceImageFormatInfo2 info = {
        .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_IMAGE_FORMAT_INFO_2,
        .pNext = &external,
        .format = format,
        .type = VK_IMAGE_TYPE_2D,
        .tiling = VK_IMAGE_TILING_DRM_FORMAT_MODIFIER_EXT,
        .usage = VK_IMAGE_USAGE_SAMPLED_BIT,
    };
    VkExternalImageFormatProperties sharing = {
        .sType = VK_STRUCTURE_TYPE_EXTERNAL_IMAGE_FORMAT_PROPERTIES};
    VkImageFormatProperties2 answer = {.sType = VK_STRUCTURE_TYPE_IMAGE_FORMAT_PROPERTIES_2,
                                       .pNext = &sharing};
    if (vkGetPhysicalDeviceImageFormatProperties2(vulkan->physical, &info, &answer) != VK_SUCCESS ||
        !(sharing.externalMemoryProperties.externalMemoryFeatures &
          VK_EXTERNAL_MEMORY_FEATURE_IMPORTABLE_BIT))
        return (VkExtent3D){0};
    return answer.imageFormatProperties.maxExtent;
}

void vulkan_list_dmabuf_kinds(const struct vulkan *vulkan, struct dmabuf_kinds *kinds)
{
    for (int format = 0; format < PIXEL_FORMAT_COUNT; format++) {
        struct modifier_list list;
        list_modifiers(vulkan, formats[format], &list);
        for (uint32_t i = 0; i < list.count; i++) {
            const VkDrmFormatModifierPropertiesEXT *entry = &list.entries[i];
            if ((entry->drmFormatModifierTilingFeatures & VK_FORMAT_FEATURE_SAMPLED_IMAGE_BIT) &&
                import_limit(vulkan, formats[format], entry->drmFormatModifier).width)
                modifiers_add(&kinds->formats[format], entry->drmFormatModifier);
        }
    }
}

// With `modifiers`, one of Vulkan's two structs for them, the image is a dmabuf.
static bool create_image(struct vulkan_image *image, const struct vulkan *vulkan,
                         const struct buffer *buffer, const void *modifiers,
                         VkImageUsageFlags more_usage, struct error *error)
{
    VkExternalMemoryImageCreateInfo external = {VK_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMAGE_CREATE_INFO,
                                                modifiers, DMABUF};
    VkImageCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO,
        .pNext = modifiers ? &external : NULL,
        .imageType = VK_IMAGE_TYPE_2D,
        .format = formats[buffer->format],
        .extent = {buffer->width, buffer->height, 1},
        .mipLevels = 1,
        .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .tiling = modifiers ? VK_IMAGE_TILING_DRM_FORMAT_MODIFIER_EXT : VK_IMAGE_TILING_OPTIMAL,
        .usage = VK_IMAGE_USAGE_SAMPLED_BIT | more_usage,
    };
    return VK_CALL(error, vkCreateImage, vulkan->device, &info, NULL, &image->image);
}

// `sharing` is the struct that imports or exports the memory, if any.
static bool allocate_memory(struct vulkan_image *image, const struct vulkan *vulkan,
                            uint32_t allowed_types, const void *sharing, struct error *error)
{
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(vulkan->device, image->image, &needs);
    allowed_types &= needs.memoryTypeBits;
    int type = vulkan_memory_type(vulkan, allowed_types, VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
    if (type < 0)
        type = vulkan_memory_type(vulkan, allowed_types, 0);
    if (type < 0)
        return fail(error, "%s cannot sample from this memory", vulkan->name);
    VkMemoryDedicatedAllocateInfo dedicated = {VK_STRUCTURE_TYPE_MEMORY_DEDICATED_ALLOCATE_INFO,
                                               sharing, image->image, VK_NULL_HANDLE};
    VkMemoryAllocateInfo info = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &dedicated, needs.size,
                                 type};
    return VK_CALL(error, vkAllocateMemory, vulkan->device, &info, NULL, &image->memory);
}

static bool bind_and_view(struct vulkan_image *image, const struct vulkan *vulkan,
                          enum pixel_format format, struct error *error)
{
    VkImageViewCreateInfo view = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO,
        .image = image->image,
        .viewType = VK_IMAGE_VIEW_TYPE_2D,
        .format = formats[format],
        .subresourceRange = whole,
    };
    return VK_CALL(error, vkBindImageMemory, vulkan->device, image->image, image->memory, 0) &&
           VK_CALL(error, vkCreateImageView, vulkan->device, &view, NULL, &image->view);
}

// Vulkan leaves this to the application. NVIDIA's driver is left to judge for itself, as what it
// asks for may include padding that its GBM did not allocate.
static bool check_size(const struct vulkan_image *image, const struct vulkan *vulkan, int dmabuf,
                       struct error *error)
{
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(vulkan->device, image->image, &needs);
    off_t size = lseek(dmabuf, 0, SEEK_END);
    return vulkan->is_nvidia || size <= 0 || (VkDeviceSize)size >= needs.size ||
           fail(error, "it has %lld bytes, and %s needs %llu", (long long)size, vulkan->name,
                (unsigned long long)needs.size);
}

static bool import_memory(struct vulkan_image *image, const struct vulkan *vulkan, int dmabuf,
                          struct error *error)
{
    VkMemoryFdPropertiesKHR types = {.sType = VK_STRUCTURE_TYPE_MEMORY_FD_PROPERTIES_KHR};
    if (!vulkan_check(vulkan->get_memory_fd_properties(vulkan->device, DMABUF, dmabuf, &types),
                      "vkGetMemoryFdPropertiesKHR", error))
        return false;
    VkImportMemoryFdInfoKHR import = {VK_STRUCTURE_TYPE_IMPORT_MEMORY_FD_INFO_KHR, NULL, DMABUF,
                                      fcntl(dmabuf, F_DUPFD_CLOEXEC, 0)};
    if (import.fd < 0)
        return fail(error, "dup: %s", strerror(errno));
    if (allocate_memory(image, vulkan, types.memoryTypeBits, &import, error))
        return true; // Vulkan owns the copy now
    close(import.fd);
    return false;
}

static bool check_importable(const struct vulkan *vulkan, const struct buffer *buffer,
                             struct error *error)
{
    VkExtent3D limit = import_limit(vulkan, formats[buffer->format], buffer->modifier);
    if ((uint32_t)buffer->width > limit.width || (uint32_t)buffer->height > limit.height)
        return fail(error, "%s takes %ux%u at most", vulkan->name, limit.width, limit.height);
    if (buffer->plane_count != plane_count(vulkan, buffer))
        return fail(error, "%d planes do not fit the modifier", buffer->plane_count);
    for (int i = 1; i < buffer->plane_count; i++) {
        struct stat first, other;
        if (fstat(buffer->planes[0].fd, &first) < 0 || fstat(buffer->planes[i].fd, &other) < 0 ||
            first.st_ino != other.st_ino)
            return fail(error, "its planes lie in separate dmabufs");
    }
    return true;
}

bool vulkan_image_import(struct vulkan_image *image, const struct vulkan *vulkan,
                         const struct buffer *buffer, struct error *error)
{
    VkSubresourceLayout planes[DMABUF_PLANES] = {0};
    for (int i = 0; i < buffer->plane_count; i++) {
        planes[i].offset = buffer->planes[i].offset;
        planes[i].rowPitch = buffer->planes[i].stride;
    }
    VkImageDrmFormatModifierExplicitCreateInfoEXT explicit = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_DRM_FORMAT_MODIFIER_EXPLICIT_CREATE_INFO_EXT,
        .drmFormatModifier = buffer->modifier,
        .drmFormatModifierPlaneCount = buffer->plane_count,
        .pPlaneLayouts = planes,
    };
    return check_importable(vulkan, buffer, error) &&
           create_image(image, vulkan, buffer, &explicit, 0, error) &&
           check_size(image, vulkan, buffer->planes[0].fd, error) &&
           import_memory(image, vulkan, buffer->planes[0].fd, error) &&
           bind_and_view(image, vulkan, buffer->format, error);
}

bool vulkan_image_init_blank(struct vulkan_image *image, const struct vulkan *vulkan,
                             struct error *error)
{
    struct buffer pixel = {.format = PIXEL_RGBA, .width = 1, .height = 1};
    return create_image(image, vulkan, &pixel, NULL, 0, error) &&
           allocate_memory(image, vulkan, UINT32_MAX, NULL, error) &&
           bind_and_view(image, vulkan, pixel.format, error);
}

static bool describe_planes(const struct vulkan_image *image, const struct vulkan *vulkan,
                            struct buffer *buffer, struct error *error)
{
    PFN_vkGetImageDrmFormatModifierPropertiesEXT get_modifier =
        (PFN_vkGetImageDrmFormatModifierPropertiesEXT)vkGetDeviceProcAddr(
            vulkan->device, "vkGetImageDrmFormatModifierPropertiesEXT");
    VkImageDrmFormatModifierPropertiesEXT chosen = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_DRM_FORMAT_MODIFIER_PROPERTIES_EXT};
    int fd = -1;
    if (!VK_CALL(error, get_modifier, vulkan->device, image->image, &chosen) ||
        !vulkan_export_memory(vulkan, image->memory, DMABUF, &fd, error))
        return false;
    buffer->modifier = chosen.drmFormatModifier;
    buffer->plane_count = clamp_int(plane_count(vulkan, buffer), 1, DMABUF_PLANES);
    for (int i = 0; i < buffer->plane_count; i++) {
        VkImageSubresource plane = {.aspectMask = VK_IMAGE_ASPECT_MEMORY_PLANE_0_BIT_EXT << i};
        VkSubresourceLayout layout;
        vkGetImageSubresourceLayout(vulkan->device, image->image, &plane, &layout);
        buffer->planes[i] = (struct dmabuf_plane){fd, layout.offset, layout.rowPitch};
    }
    return true;
}

bool vulkan_image_export(struct vulkan_image *image, const struct vulkan *vulkan,
                         const struct modifiers *modifiers, struct buffer *buffer,
                         struct error *error)
{
    VkImageDrmFormatModifierListCreateInfoEXT list = {
        VK_STRUCTURE_TYPE_IMAGE_DRM_FORMAT_MODIFIER_LIST_CREATE_INFO_EXT, NULL, modifiers->count,
        modifiers->values};
    VkExportMemoryAllocateInfo export = {VK_STRUCTURE_TYPE_EXPORT_MEMORY_ALLOCATE_INFO, NULL,
                                         DMABUF};
    return create_image(image, vulkan, buffer, &list, VK_IMAGE_USAGE_TRANSFER_DST_BIT, error) &&
           allocate_memory(image, vulkan, UINT32_MAX, &export, error) &&
           bind_and_view(image, vulkan, buffer->format, error) &&
           describe_planes(image, vulkan, buffer, error);
}

void vulkan_image_finish(struct vulkan_image *image, const struct vulkan *vulkan)
{
    vkDestroyImageView(vulkan->device, image->view, NULL);
    vkDestroyImage(vulkan->device, image->image, NULL);
    vkFreeMemory(vulkan->device, image->memory, NULL);
}

VkImageMemoryBarrier vulkan_image_barrier(const struct vulkan_image *image)
{
    return (VkImageMemoryBarrier){
        .sType = VK_STRUCTURE_TYPE_IMAGE_MEMORY_BARRIER,
        .oldLayout = VK_IMAGE_LAYOUT_GENERAL,
        .newLayout = VK_IMAGE_LAYOUT_GENERAL,
        .srcQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .dstQueueFamilyIndex = VK_QUEUE_FAMILY_IGNORED,
        .image = image->image,
        .subresourceRange = whole,
    };
}
