// Images as a compositor on a GPU makes them: tiled, with a DRM format modifier. They are exported
// as opaque descriptors, for a driver that has no dmabufs. An importer must match the export:
// dedicated memory of the image's own size, from the lowest device-local type.
//
// Needs Vulkan and fail.c but not PipeWire, so benchmarks can link it. One thread only.
#pragma once

#include <vulkan/vulkan.h>

#include "scene.h"

struct tiled_device;

struct tiled_image {
    // For the importer. The descriptor stays the image's.
    int fd;
    uint32_t offset, stride, size;
    // Host memory to paint into, 4 * width bytes a row.
    uint8_t *canvas;

    struct tiled_device *device;
    uint32_t width;
    VkImage image;
    VkImageLayout layout;
    VkBuffer staging;
    VkDeviceMemory image_memory, staging_memory;
};

// Opens the first device that has modifiers.
struct tiled_device *tiled_device_create(void);
void tiled_device_destroy(struct tiled_device *device);

// Lists up to `limit` one-plane modifiers for a format, the usual one first. Returns how many.
size_t tiled_device_modifiers(const struct tiled_device *device, VkFormat format,
                              uint64_t *modifiers, size_t limit);

void tiled_image_init(struct tiled_image *image, struct tiled_device *device, VkFormat format,
                      uint32_t width, uint32_t height, uint64_t modifier);
void tiled_image_finish(struct tiled_image *image);

// Copies areas of the canvas into the image, and returns when the GPU has done so. The image is
// left in the general layout, released to other processes.
void tiled_image_upload(struct tiled_image *image, const struct area *areas, size_t count);
