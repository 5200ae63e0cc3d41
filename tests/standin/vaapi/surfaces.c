// Surfaces: the driver's own, and imported dmabufs.
#include "driver.h"

#include <drm_fourcc.h>
#include <fcntl.h>
#include <linux/dma-buf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <va/va_drmcommon.h>

enum {
    // radeonsi's, for a linear buffer.
    IMPORT_PITCH_STEP = 256
};

void surface_access(const struct surface *surface, bool begins)
{
    struct dma_buf_sync sync = {DMA_BUF_SYNC_READ |
                                (begins ? DMA_BUF_SYNC_START : DMA_BUF_SYNC_END)};
    if (surface->dmabuf >= 0)
        REQUIRE(ioctl(surface->dmabuf, DMA_BUF_IOCTL_SYNC, &sync) == 0, "no dmabuf: %m");
}

// Full of junk, with a pitch that no client would guess.
static void allocate(struct surface *surface)
{
    uint32_t pitch = row_bytes(surface->kind, whole_blocks(surface->width)) + 80,
             rows = whole_blocks(surface->height) + 16;
    surface->pitches[0] = surface->pitches[1] = pitch;
    surface->offsets[1] = pitch * rows;
    surface->size = (size_t)pitch * rows * 3 / 2;
    surface->memory = malloc(surface->size);
    REQUIRE(surface->memory, "out of memory");
    memset(surface->memory, 0xA5, surface->size);
}

static void check_planes(const struct surface *surface)
{
    size_t end = 0;
    for (int plane = 0; plane < 2; plane++) {
        size_t pitch = surface->pitches[plane];
        REQUIRE(pitch >= (size_t)row_bytes(surface->kind, surface->width) &&
                    pitch % IMPORT_PITCH_STEP == 0,
                "plane %d has the pitch %zu", plane, pitch);
        REQUIRE(surface->offsets[plane] >= end, "the planes' macroblocks overlap");
        end = surface->offsets[plane] + pitch * (whole_blocks(surface->height) >> plane);
    }
    REQUIRE(end <= surface->size, "the macroblocks need %zu bytes of %zu", end, surface->size);
}

static void import(struct surface *surface, const VADRMPRIMESurfaceDescriptor *prime)
{
    REQUIRE(prime->fourcc == surface->kind->fourcc && plane_count(surface->kind) == 2 &&
                prime->num_objects == 1 &&
                prime->objects[0].drm_format_modifier == DRM_FORMAT_MOD_LINEAR,
            "the dmabuf is not linear 4:2:0 in one object");
    REQUIRE((int)prime->width == surface->width && (int)prime->height == surface->height,
            "the dmabuf has another size than the surface");
    REQUIRE(prime->num_layers == 2, "Mesa 22 takes only a layer for each plane");
    for (int plane = 0; plane < 2; plane++) {
        surface->offsets[plane] = prime->layers[plane].offset[0];
        surface->pitches[plane] = prime->layers[plane].pitch[0];
    }
    surface->size = prime->objects[0].size;
    check_planes(surface);

    surface->dmabuf = fcntl(prime->objects[0].fd, F_DUPFD_CLOEXEC, 0);
    REQUIRE(lseek(surface->dmabuf, 0, SEEK_END) >= (off_t)surface->size,
            "the descriptor does not have %zu bytes", surface->size);
    surface->memory = mmap(NULL, surface->size, PROT_READ, MAP_SHARED, surface->dmabuf, 0);
    REQUIRE(surface->memory != MAP_FAILED, "cannot map the dmabuf: %m");
    strict_note("imported=1 pitch=%u", surface->pitches[0]);
}

static VAStatus vaCreateSurfaces_(VADriverContextP driver, unsigned format, unsigned width,
                                  unsigned height, VASurfaceID *ids, unsigned count,
                                  VASurfaceAttrib *attributes, unsigned attribute_count)
{
    DRIVER_CALL();
    REQUIRE(count == 1, "not one surface");
    const struct surface_kind *kind = surface_kind_find(format);
    int memory = VA_SURFACE_ATTRIB_MEM_TYPE_VA;
    const void *descriptor = NULL;
    for (const VASurfaceAttrib *each = attributes; each < attributes + attribute_count; each++) {
        if (each->type == VASurfaceAttribMemoryType)
            memory = each->value.value.i;
        else if (each->type == VASurfaceAttribExternalBufferDescriptor)
            descriptor = each->value.value.p;
        else
            REQUIRE(each->type == VASurfaceAttribPixelFormat &&
                        (unsigned)each->value.value.i == kind->fourcc,
                    "attribute %d is %#x", each->type, each->value.value.i);
    }
    if (descriptor && !strict_setting("STANDIN_VAAPI_IMPORTS", 1)) {
        strict_note("refused=1");
        return VA_STATUS_ERROR_UNSUPPORTED_MEMORY_TYPE;
    }
    REQUIRE(memory == (descriptor ? VA_SURFACE_ATTRIB_MEM_TYPE_DRM_PRIME_2
                                  : VA_SURFACE_ATTRIB_MEM_TYPE_VA),
            "the memory type is %#x", memory);

    struct surface *surface = object_create(driver, "surface", sizeof *surface);
    surface->kind = kind;
    surface->width = width;
    surface->height = height;
    surface->dmabuf = -1;
    if (descriptor)
        import(surface, descriptor);
    else
        allocate(surface);
    *ids = surface->id;
    return VA_STATUS_SUCCESS;
}

static VAStatus vaDestroySurfaces_(VADriverContextP driver, VASurfaceID *ids, int count)
{
    STRICT_CALL();
    for (int i = 0; i < count; i++) {
        struct surface *surface = object_find(driver, "surface", ids[i]);
        REQUIRE(!surface_is_being_encoded(surface->id), "the encoder still reads the surface");
        if (surface->dmabuf >= 0) {
            munmap(surface->memory, surface->size);
            close(surface->dmabuf);
        } else {
            free(surface->memory);
        }
        handle_destroy(surface);
    }
    return VA_STATUS_SUCCESS;
}

void offer_surface_calls(struct VADriverVTable *calls)
{
    calls->vaCreateSurfaces2 = vaCreateSurfaces_;
    calls->vaDestroySurfaces = vaDestroySurfaces_;
}
