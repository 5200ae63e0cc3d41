// Route `direct`: CUDA reads the desktop's tiled dmabufs where they lie, so the GPU need not change
// context between converting and encoding. EGL imports each buffer once. Vulkan checks it once, and
// for a frame only passes on a fence that has not signalled yet.
#include <drm_fourcc.h>

#include "cuda/external.h"
#include "route/cuda/common.h"
#include "route/cuda/crosscheck.h"
#include "route/egl/texture.h"

// The bits of an NVIDIA modifier that say: block-linear, and compressed.
#define BLOCK_LINEAR UINT64_C(0x10)
#define COMPRESSION (UINT64_C(7) << 23)

enum {
    PROBE_SIDE = 256
};

struct direct {
    struct cuda_route common;
    struct egl egl;
    struct vulkan vulkan;
    struct timeline timeline;
    struct crosscheck crosscheck;
};

struct direct_import {
    struct egl_texture texture; // only its image
    struct cuda_image image;
};

static void destroy(struct route *route)
{
    struct direct *direct = (struct direct *)route;
    if (direct->vulkan.device)
        vkDeviceWaitIdle(direct->vulkan.device);
    cuda_route_finish(&direct->common);
    crosscheck_finish(&direct->crosscheck);
    timeline_finish(&direct->timeline);
    vulkan_finish(&direct->vulkan);
    egl_finish(&direct->egl);
    free(direct);
}

static bool register_buffer(const struct direct *direct, struct direct_import *import,
                            const struct buffer *buffer, struct error *error)
{
    return egl_texture_create_image(&import->texture, &direct->egl, buffer, error) &&
           cuda_image_init(&import->image, import->texture.image, buffer->width, buffer->height,
                           error);
}

static void forget(struct route *route, void *data)
{
    struct direct_import *import = data;
    cuda_image_finish(&import->image);
    egl_texture_finish(&import->texture, &((struct direct *)route)->egl);
}

// Drivers differ in the modifiers with which CUDA takes an image, and have no list of them.
static bool probe(struct direct *direct, uint64_t modifier, struct error *error)
{
    struct buffer buffer = {.format = PIXEL_BGRx, .width = PROBE_SIDE, .height = PROBE_SIDE};
    struct vulkan_image image = {0};
    struct direct_import import = {0};
    bool taken = vulkan_image_export(&image, &direct->vulkan, &(struct modifiers){1, {modifier}},
                                     &buffer, error) &&
                 register_buffer(direct, &import, &buffer, error);
    forget(&direct->common.base, &import);
    if (buffer.plane_count)
        close(buffer.planes[0].fd);
    vulkan_image_finish(&image, &direct->vulkan);
    return taken;
}

// Only what Vulkan imports too, so that route `vulkan` can take over the same buffers.
static bool list_dmabuf_kinds(struct direct *direct, struct error *error)
{
    struct dmabuf_kinds vulkan = {0}, egl = {0}, *accepts = &direct->common.base.accepts;
    vulkan_list_dmabuf_kinds(&direct->vulkan, &vulkan);
    egl_list_dmabuf_kinds(&direct->egl, &egl);
    error_set(error, "Vulkan and EGL have no uncompressed tiling in common");
    for (int i = 0; i < vulkan.formats[PIXEL_BGRx].count; i++) {
        uint64_t modifier = vulkan.formats[PIXEL_BGRx].values[i];
        if (!fourcc_mod_is_vendor(modifier, NVIDIA) ||
            (modifier & (BLOCK_LINEAR | COMPRESSION)) != BLOCK_LINEAR ||
            !modifiers_contain(&egl.formats[PIXEL_BGRx], modifier) ||
            !probe(direct, modifier, error))
            continue;
        for (int format = 0; format < PIXEL_FORMAT_COUNT; format++) {
            if (modifiers_contain(&vulkan.formats[format], modifier) &&
                modifiers_contain(&egl.formats[format], modifier))
                modifiers_add(&accepts->formats[format], modifier);
        }
    }
    return dmabuf_kinds_count(accepts) ||
           fail(error, "CUDA takes no dmabuf with this driver: %s", error->text);
}

static struct route *create(const struct route_options *options, struct error *error)
{
    struct direct *direct = NEW(struct direct);
    struct route *route = &direct->common.base;
    if (vulkan_init(&direct->vulkan, options, error) && egl_init(&direct->egl, options, error) &&
        list_dmabuf_kinds(direct, error) && cuda_move_behind(options->cuda, error) &&
        timeline_init(&direct->timeline, &direct->vulkan, options->cuda, error) &&
        crosscheck_init(&direct->crosscheck, &direct->timeline, error) &&
        cuda_route_init(&direct->common, options->cuda, error)) {
        route->waits_for_fences = direct->vulkan.imports_sync_files;
        return route;
    }
    destroy(route);
    return NULL;
}

static bool import(struct route *route, void *data, const struct buffer *buffer,
                   struct error *error)
{
    struct direct *direct = (struct direct *)route;
    struct direct_import *import = data;
    if (register_buffer(direct, import, buffer, error) &&
        crosscheck_run(&direct->crosscheck, &direct->common.painter, buffer, import->image.surface,
                       error))
        return true;
    // Asking the desktop for another modifier would lose this frame, which the next route can take.
    route->gave_up = *error;
    return false;
}

static bool start(struct route *route, const struct pass *pass, struct error *error)
{
    struct direct *direct = (struct direct *)route;
    const struct cuda_route *common = &direct->common;
    const struct direct_import *import = pass->frame ? pass->frame->buffer->import : NULL;
    struct mirror_copy copy = {
        .surface = import ? import->image.surface : 0,
        .mirror = common->painter.mirror,
        .changed_tiles = pass->changed_tiles ? common->changed_tiles : 0,
    };
    if (pass->fence >= 0 && !(timeline_submit(&direct->timeline, NULL, pass->fence, error) &&
                              timeline_lead_cuda(&direct->timeline, error)))
        return false;
    return (!pass->copy.area_count ||
            cuda_copy_to_mirror(&common->painter, cuda_route_stream(common, pass), &pass->copy,
                                copy, error)) &&
           cuda_route_paint(common, pass, copy.surface, error);
}

const struct route_type direct_route = {
    .name = "direct",
    .takes_dmabufs = true,
    .writes = SLOT_CUDA,
    .create = create,
    .destroy = destroy,
    .resize_mirror = cuda_route_resize_mirror,
    .read_mirror = cuda_route_read_mirror,
    .set_size = sizeof(struct cuda_set),
    .allocate_set = cuda_route_allocate_set,
    .free_set = cuda_route_free_set,
    .import_size = sizeof(struct direct_import),
    .import = import,
    .forget = forget,
    .set_sprite = cuda_route_set_sprite,
    .start = start,
    .finish = cuda_route_finish_pass,
};
