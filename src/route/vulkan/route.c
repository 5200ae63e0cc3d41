// Route `vulkan`: dmabufs to slots, in one compute pass. When CUDA maps the slots it also blends
// the cursor, on the stream that the encoder reads from; otherwise the same pass does.
#include "route/route.h"

#include "base/text.h"
#include "cuda/painter.h"
#include "route/vulkan/pipeline.h"
#include "route/vulkan/timeline.h"

#define SHADER_ACCESS (VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT)

// Stands in for the sprite and the patch while CUDA has the real ones.
enum {
    UNUSED_BUFFER_SIZE = 16
};

struct vulkan_route {
    struct route base;
    enum slot_memory memory;
    struct vulkan vulkan;
    struct vulkan_pipeline pipeline;
    struct timeline timeline;
    struct vulkan_buffer params, sprite, patch, slots[SLOT_COUNT];
    struct vulkan_image blank;

    const struct cuda *cuda; // NULL unless the slots are CUDA's
    struct cuda_painter painter;
    CUexternalMemory mappings[SLOT_COUNT];
};

static void free_slots(struct vulkan_route *route)
{
    for (int i = 0; i < SLOT_COUNT; i++) {
        struct slot *slot = &route->base.slots[i];
        if (slot->memory == SLOT_DMABUF)
            close_fd(&slot->dmabuf);
        cuda_slot_finish(slot);
        if (route->mappings[i])
            cu.cuDestroyExternalMemory(route->mappings[i]);
        route->mappings[i] = NULL;
        vulkan_buffer_finish(&route->slots[i], &route->vulkan);
    }
    vulkan_buffer_finish(&route->patch, &route->vulkan);
}

static void destroy(struct route *base)
{
    struct vulkan_route *route = (struct vulkan_route *)base;
    const struct vulkan *vulkan = &route->vulkan;
    if (vulkan->device) {
        vkDeviceWaitIdle(vulkan->device);
        cuda_painter_finish(&route->painter);
        free_slots(route);
        vulkan_buffer_finish(&route->params, vulkan);
        vulkan_buffer_finish(&route->sprite, vulkan);
        vulkan_image_finish(&route->blank, vulkan);
        timeline_finish(&route->timeline);
        vulkan_pipeline_finish(&route->pipeline, vulkan);
    }
    vulkan_finish(&route->vulkan);
    free(route);
}

static struct route *create(const struct route_options *options, struct error *error)
{
    struct vulkan_route *route = NEW(struct vulkan_route);
    struct vulkan *vulkan = &route->vulkan;
    route->memory = options->memory;
    route->cuda = options->cuda;
    if (!vulkan_init(vulkan, options, error) ||
        (options->cuda && !cuda_move_behind(options->cuda, error)) ||
        !vulkan_pipeline_init(&route->pipeline, vulkan, error) ||
        !timeline_init(&route->timeline, vulkan, route->cuda, error) ||
        !vulkan_buffer_init(&route->params, vulkan, BUFFER_UPLOAD, sizeof(struct paint_params),
                            error) ||
        !vulkan_buffer_init(&route->sprite, vulkan, BUFFER_UPLOAD,
                            route->cuda ? UNUSED_BUFFER_SIZE : SPRITE_MAX_SIZE, error) ||
        !(route->cuda ? cuda_painter_init(&route->painter, route->cuda, error)
                      : vulkan_image_init_blank(&route->blank, vulkan, error))) {
        destroy(&route->base);
        return NULL;
    }
    vulkan_list_dmabuf_kinds(vulkan, &route->base.accepts);
    route->base.waits_for_fences = vulkan->imports_sync_files;
    TEXT_COPY(route->base.device, vulkan->name);
    return &route->base;
}

static bool allocate_slot(struct vulkan_route *route, int index, const struct slot_layout *layout,
                          struct error *error)
{
    struct slot *slot = &route->base.slots[index];
    struct vulkan_buffer *buffer = &route->slots[index];
    *slot = (struct slot){route->memory, *layout, .dmabuf = -1};
    enum buffer_kind kind = route->memory == SLOT_CUDA     ? BUFFER_FOR_CUDA
                            : route->memory == SLOT_DMABUF ? BUFFER_DMABUF
                                                           : BUFFER_READBACK;
    if (!vulkan_buffer_init(buffer, &route->vulkan, kind, layout_size(layout), error))
        return false;
    slot->host = buffer->mapped;
    if (route->memory == SLOT_HOST)
        return true;

    int fd = -1;
    if (!vulkan_export_memory(&route->vulkan, buffer->memory, buffer->handle_type, &fd, error))
        return false;
    if (route->memory == SLOT_CUDA)
        return cuda_import_memory(fd, buffer->allocated, &route->mappings[index], &slot->device,
                                  error) &&
               cuda_slot_init(slot, error);
    slot->dmabuf = fd;
    slot->dmabuf_size = buffer->allocated;
    return true;
}

static bool allocate_slots(struct route *base, const struct slot_layout *layout, size_t patch_size,
                           struct error *error)
{
    struct vulkan_route *route = (struct vulkan_route *)base;
    free_slots(route);
    for (int i = 0; i < SLOT_COUNT; i++) {
        if (!allocate_slot(route, i, layout, error))
            return false;
    }
    return vulkan_buffer_init(&route->patch, &route->vulkan, BUFFER_PRIVATE,
                              route->cuda ? UNUSED_BUFFER_SIZE : patch_size, error) &&
           (!route->cuda || cuda_painter_allocate_patch(&route->painter, patch_size, error));
}

static void forget(struct route *base, void *import)
{
    vulkan_image_finish(import, &((struct vulkan_route *)base)->vulkan);
}

static bool import(struct route *base, void *image, const struct buffer *buffer,
                   struct error *error)
{
    return vulkan_image_import(image, &((struct vulkan_route *)base)->vulkan, buffer, error);
}

static bool set_sprite(struct route *base, const struct sprite *sprite, struct error *error)
{
    struct vulkan_route *route = (struct vulkan_route *)base;
    if (route->cuda)
        return cuda_painter_set_sprite(&route->painter, sprite, error);
    memcpy(route->sprite.mapped, sprite->pixels, sprite_size(sprite));
    return true;
}

// Returns how many slots change hands with CUDA or the encoder.
static uint32_t hand_over_slots(const struct vulkan_route *route, const struct paint_job *job,
                                bool taking, VkBufferMemoryBarrier barriers[2])
{
    uint32_t ours = route->vulkan.queue_family;
    uint32_t theirs = route->cuda ? VK_QUEUE_FAMILY_EXTERNAL : VK_QUEUE_FAMILY_FOREIGN_EXT;
    for (int i = 0; i < 2; i++) {
        barriers[i] = (VkBufferMemoryBarrier){
            .sType = VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
            .srcAccessMask = taking ? 0 : SHADER_ACCESS,
            .dstAccessMask = taking ? SHADER_ACCESS : 0,
            .srcQueueFamilyIndex = taking ? theirs : ours,
            .dstQueueFamilyIndex = taking ? ours : theirs,
            .buffer = route->slots[i ? job->previous : job->target].buffer,
            .size = VK_WHOLE_SIZE,
        };
    }
    bool reads_other = !job->frame && job->previous != job->target;
    return route->memory == SLOT_HOST ? 0 : 1 + reads_other;
}

static void record_acquire(const struct vulkan_route *route, const struct paint_job *job,
                           const struct vulkan_image *source)
{
    VkImageMemoryBarrier image = vulkan_image_barrier(source);
    image.dstAccessMask = VK_ACCESS_SHADER_READ_BIT;
    if (job->frame) {
        image.srcQueueFamilyIndex = VK_QUEUE_FAMILY_FOREIGN_EXT;
        image.dstQueueFamilyIndex = route->vulkan.queue_family;
    } else {
        image.oldLayout = VK_IMAGE_LAYOUT_UNDEFINED;
    }
    VkBufferMemoryBarrier slots[2];
    uint32_t count = hand_over_slots(route, job, true, slots);
    vkCmdPipelineBarrier(route->vulkan.commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT,
                         VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 0, NULL, count, slots, 1, &image);
}

static void record_release(const struct vulkan_route *route, const struct paint_job *job,
                           const struct vulkan_image *source)
{
    // Vulkan wants the source given back, which costs Mesa little for an image that was only read.
    // NVIDIA's driver takes ten times as long for that as for the whole pass, and works without.
    bool gives_back = job->frame && !route->vulkan.is_nvidia;
    VkImageMemoryBarrier image = vulkan_image_barrier(source);
    image.srcQueueFamilyIndex = route->vulkan.queue_family;
    image.dstQueueFamilyIndex = VK_QUEUE_FAMILY_FOREIGN_EXT;
    VkBufferMemoryBarrier slots[2];
    uint32_t count = hand_over_slots(route, job, false, slots);
    VkCommandBuffer commands = route->vulkan.commands;
    VkPipelineStageFlags pass = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;

    // Without CUDA, what this pass writes is read by the next, and perhaps by the CPU. A barrier
    // that names the host may not transfer ownership, so this is one of its own.
    VkMemoryBarrier memory = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_SHADER_WRITE_BIT,
                              SHADER_ACCESS | VK_ACCESS_HOST_READ_BIT};
    if (!route->cuda)
        vkCmdPipelineBarrier(commands, pass, pass | VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &memory, 0,
                             NULL, 0, NULL);
    vkCmdPipelineBarrier(commands, pass, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, 0, 0, NULL, count,
                         slots, gives_back, &image);
}

static bool run_pass(struct vulkan_route *route, const struct paint_job *job,
                     const struct paint_params *params, struct error *error)
{
    const struct vulkan_image *source = job->frame ? job->frame->buffer->import : &route->blank;
    const VkBuffer buffers[BIND_COUNT] = {
        [BIND_PARAMS] = route->params.buffer,
        [BIND_SPRITE] = route->sprite.buffer,
        [BIND_PATCH] = route->patch.buffer,
        [BIND_PREVIOUS] = route->slots[job->frame ? job->target : job->previous].buffer,
        [BIND_TARGET] = route->slots[job->target].buffer,
    };
    memcpy(route->params.mapped, params, sizeof *params);
    if (!vulkan_begin(&route->vulkan, error))
        return false;
    record_acquire(route, job, source);
    vulkan_pipeline_dispatch(&route->pipeline, &route->vulkan, buffers, source,
                             paint_groups(params, BLOCK_WIDTH));
    record_release(route, job, source);
    return VK_CALL(error, vkEndCommandBuffer, route->vulkan.commands) &&
           timeline_submit(&route->timeline, job->fence, error);
}

static bool paint_frame_with_cuda(struct vulkan_route *route, const struct paint_job *job,
                                  struct error *error)
{
    // The encoder has let go of the target, but CUDA's last paint may still be reading or writing
    // it. That is rare, and each semaphore costs a turn on a busy GPU, so look first.
    bool cuda_is_busy = cu.cuEventQuery(route->base.slots[job->previous].ready) != CUDA_SUCCESS;
    if (cuda_is_busy && !timeline_follow_cuda(&route->timeline, error))
        return false;

    struct paint_params without_cursor = job->params;
    without_cursor.saved_now = (struct rect){0};
    return run_pass(route, job, &without_cursor, error) &&
           cuda_blend_cursor(&route->painter, &job->params, &route->base.slots[job->target], error);
}

static bool paint(struct route *base, const struct paint_job *job, struct error *error)
{
    struct vulkan_route *route = (struct vulkan_route *)base;
    if (!route->cuda)
        return run_pass(route, job, &job->params, error);
    const struct slot *target = &base->slots[job->target];
    bool painted = job->frame ? paint_frame_with_cuda(route, job, error)
                              : cuda_paint_from_slot(&route->painter, &job->params, target,
                                                     &base->slots[job->previous], error);
    return painted && cuda_slot_written(route->cuda, target, error);
}

static bool finish(struct route *base, const struct paint_job *job, int64_t timeout,
                   struct error *error)
{
    struct vulkan_route *route = (struct vulkan_route *)base;
    return (route->cuda && !job->frame) || timeline_wait(&route->timeline, timeout, error);
}

const struct route_type vulkan_route = {
    .name = "vulkan",
    .takes_dmabufs = true,
    .writes = SLOT_CUDA | SLOT_DMABUF | SLOT_HOST,
    .create = create,
    .destroy = destroy,
    .allocate = allocate_slots,
    .import_size = sizeof(struct vulkan_image),
    .import = import,
    .forget = forget,
    .set_sprite = set_sprite,
    .paint = paint,
    .finish = finish,
};
