// Route `vulkan`: dmabufs to slots, in one compute pass. When CUDA maps the slots it also blends
// the cursor, on the stream that the encoder reads from; otherwise the same pass does.
#include "route/route.h"

#include "base/clock.h"
#include "base/text.h"
#include "cuda/painter.h"
#include "route/vulkan/pipeline.h"
#include "route/vulkan/timeline.h"

#define READBACK_TIMEOUT (2 * SECOND)
#define SHADER_ACCESS (VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT)

struct vulkan_route {
    struct route base;
    enum slot_memory memory;
    struct vulkan vulkan;
    struct vulkan_pipeline pipeline;
    struct timeline timeline;
    struct vulkan_image blank;

    struct vulkan_dispatch copy;
    struct vulkan_buffer mirror, changed_tiles, readback;
    size_t flags_size;

    const struct cuda *cuda; // NULL unless the slots are CUDA's
    struct cuda_painter painter;
};

struct vulkan_set {
    struct slot_set base;
    struct vulkan_dispatch dispatch;
    struct vulkan_buffer slots[SLOT_COUNT];
    struct vulkan_buffer sprite, patch; // unless CUDA blends the cursor
    struct cuda_cursor cursor;
    CUexternalMemory mappings[SLOT_COUNT];
};

static void free_mirror(struct vulkan_route *route)
{
    vulkan_buffer_finish(&route->mirror, &route->vulkan);
    vulkan_buffer_finish(&route->changed_tiles, &route->vulkan);
    vulkan_buffer_finish(&route->readback, &route->vulkan);
}

static void destroy(struct route *base)
{
    struct vulkan_route *route = (struct vulkan_route *)base;
    const struct vulkan *vulkan = &route->vulkan;
    if (vulkan->device) {
        vkDeviceWaitIdle(vulkan->device);
        cuda_painter_finish(&route->painter);
        free_mirror(route);
        vulkan_dispatch_finish(&route->copy, vulkan);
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
        !vulkan_dispatch_init(&route->copy, &route->pipeline, vulkan, error) ||
        !vulkan_image_init_blank(&route->blank, vulkan, error) ||
        (route->cuda && !cuda_painter_init(&route->painter, route->cuda, error))) {
        destroy(&route->base);
        return NULL;
    }
    vulkan_list_dmabuf_kinds(vulkan, &route->base.accepts);
    route->base.waits_for_fences = vulkan->imports_sync_files;
    TEXT_COPY(route->base.device, vulkan->name);
    return &route->base;
}

static bool resize_mirror(struct route *base, int width, int height, struct error *error)
{
    struct vulkan_route *route = (struct vulkan_route *)base;
    const struct vulkan *vulkan = &route->vulkan;
    free_mirror(route);
    size_t flags = route->flags_size = tile_flags_size(width, height);
    return vulkan_buffer_init(&route->mirror, vulkan, BUFFER_PRIVATE,
                              (size_t)width * height * PIXEL_BYTES, error) &&
           vulkan_buffer_init(&route->changed_tiles, vulkan, BUFFER_PRIVATE, flags, error) &&
           vulkan_buffer_init(&route->readback, vulkan, BUFFER_READBACK, flags, error);
}

static bool allocate_slot(struct vulkan_route *route, struct vulkan_set *set, int index,
                          const struct slot_layout *layout, struct error *error)
{
    struct slot *slot = &set->base.slots[index];
    struct vulkan_buffer *buffer = &set->slots[index];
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
        return cuda_import_memory(fd, buffer->allocated, &set->mappings[index], &slot->device,
                                  error) &&
               cuda_slot_init(slot, error);
    slot->dmabuf = fd;
    slot->dmabuf_size = buffer->allocated;
    return true;
}

static bool allocate_set(struct route *base, struct slot_set *slots,
                         const struct slot_layout *layout, size_t patch_size, struct error *error)
{
    struct vulkan_route *route = (struct vulkan_route *)base;
    struct vulkan_set *set = (struct vulkan_set *)slots;
    const struct vulkan *vulkan = &route->vulkan;
    for (int i = 0; i < SLOT_COUNT; i++) {
        if (!allocate_slot(route, set, i, layout, error))
            return false;
    }
    if (!vulkan_dispatch_init(&set->dispatch, &route->pipeline, vulkan, error))
        return false;
    if (route->cuda)
        return cuda_cursor_init(&set->cursor, patch_size, error);
    return vulkan_buffer_init(&set->sprite, vulkan, BUFFER_UPLOAD, SPRITE_MAX_SIZE, error) &&
           vulkan_buffer_init(&set->patch, vulkan, BUFFER_PRIVATE, patch_size, error);
}

static void free_set(struct route *base, struct slot_set *slots)
{
    const struct vulkan *vulkan = &((struct vulkan_route *)base)->vulkan;
    struct vulkan_set *set = (struct vulkan_set *)slots;
    vkQueueWaitIdle(vulkan->queue); // for a pass that has failed
    for (int i = 0; i < SLOT_COUNT; i++) {
        struct slot *slot = &slots->slots[i];
        if (slot->memory == SLOT_DMABUF)
            close_fd(&slot->dmabuf);
        cuda_slot_finish(slot);
        if (set->mappings[i])
            cu.cuDestroyExternalMemory(set->mappings[i]);
        vulkan_buffer_finish(&set->slots[i], vulkan);
    }
    cuda_cursor_finish(&set->cursor);
    vulkan_buffer_finish(&set->sprite, vulkan);
    vulkan_buffer_finish(&set->patch, vulkan);
    vulkan_dispatch_finish(&set->dispatch, vulkan);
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

static bool set_sprite(struct route *base, struct slot_set *slots, const struct sprite *sprite,
                       struct error *error)
{
    struct vulkan_route *route = (struct vulkan_route *)base;
    struct vulkan_set *set = (struct vulkan_set *)slots;
    if (route->cuda)
        return cuda_painter_set_sprite(&route->painter, &set->cursor, sprite, error);
    memcpy(set->sprite.mapped, sprite->pixels, sprite_size(sprite));
    return true;
}

// Else it only moves the cursor, and CUDA does that.
static bool runs_in_vulkan(const struct vulkan_route *route, const struct paint_job *job)
{
    return !route->cuda || job->params.task != PAINT_FROM_SLOT;
}

// Makes what shaders and copies have written so far visible to the next ones, and to the CPU.
static void record_memory_barrier(const struct vulkan_route *route)
{
    VkPipelineStageFlags work =
        VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
    VkMemoryBarrier memory = {
        .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
        .srcAccessMask = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
        .dstAccessMask = SHADER_ACCESS | VK_ACCESS_TRANSFER_READ_BIT |
                         VK_ACCESS_TRANSFER_WRITE_BIT | VK_ACCESS_HOST_READ_BIT,
    };
    vkCmdPipelineBarrier(route->vulkan.commands, work, work | VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                         &memory, 0, NULL, 0, NULL);
}

// Takes the source and the slots from the desktop, CUDA or the encoder, or gives them back.
static void record_hand_over(const struct vulkan_route *route, const struct pass *pass,
                             const struct vulkan_image *source, bool taking)
{
    uint32_t ours = route->vulkan.queue_family;
    VkImageMemoryBarrier image = vulkan_image_barrier(source);
    image.dstAccessMask = taking ? VK_ACCESS_SHADER_READ_BIT : 0;
    if (pass->frame) {
        image.srcQueueFamilyIndex = taking ? VK_QUEUE_FAMILY_FOREIGN_EXT : ours;
        image.dstQueueFamilyIndex = taking ? ours : VK_QUEUE_FAMILY_FOREIGN_EXT;
    } else {
        image.oldLayout = VK_IMAGE_LAYOUT_UNDEFINED;
    }
    // Vulkan wants the source given back, which costs Mesa little for an image that was only read.
    // NVIDIA's driver takes ten times as long for that as for the whole pass, and works without.
    bool with_image = taking || (pass->frame && !route->vulkan.is_nvidia);

    size_t jobs = 0;
    for (const struct paint_job *job = pass->jobs; job; job = job->next)
        jobs++;
    VkBufferMemoryBarrier *slots = allocate((SLOT_COUNT * jobs + 1) * sizeof *slots);
    uint32_t count = 0,
             theirs = route->cuda ? VK_QUEUE_FAMILY_EXTERNAL : VK_QUEUE_FAMILY_FOREIGN_EXT;
    for (const struct paint_job *job = pass->jobs; job; job = job->next) {
        for (int i = 0; route->memory != SLOT_HOST && runs_in_vulkan(route, job) && i < SLOT_COUNT;
             i++) {
            if (i == job->target || (i == job->previous && job->params.task == PAINT_FROM_SLOT))
                slots[count++] = (VkBufferMemoryBarrier){
                    .sType = VK_STRUCTURE_TYPE_BUFFER_MEMORY_BARRIER,
                    .srcAccessMask = taking ? 0 : SHADER_ACCESS,
                    .dstAccessMask = taking ? SHADER_ACCESS : 0,
                    .srcQueueFamilyIndex = taking ? theirs : ours,
                    .dstQueueFamilyIndex = taking ? ours : theirs,
                    .buffer = ((const struct vulkan_set *)job->set)->slots[i].buffer,
                    .size = VK_WHOLE_SIZE,
                };
        }
    }
    VkPipelineStageFlags shader = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
    vkCmdPipelineBarrier(route->vulkan.commands,
                         taking ? VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT : shader,
                         taking ? shader : VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, 0, 0, NULL, count,
                         slots, with_image, &image);
    free(slots);
}

static void record_copy(const struct vulkan_route *route, const struct pass *pass,
                        const struct vulkan_image *source)
{
    VkCommandBuffer commands = route->vulkan.commands;
    VkBuffer flags = route->changed_tiles.buffer, buffers[BIND_COUNT];
    for (int i = 0; i < BIND_COUNT; i++)
        buffers[i] = i == BIND_MIRROR ? route->mirror.buffer : flags;
    if (pass->changed_tiles) {
        vkCmdFillBuffer(commands, flags, 0, VK_WHOLE_SIZE, 0);
        record_memory_barrier(route);
    }
    vulkan_dispatch_record(&route->copy, &route->pipeline, &route->vulkan, &pass->copy, buffers,
                           source);
    record_memory_barrier(route);
    if (pass->changed_tiles)
        vkCmdCopyBuffer(commands, flags, route->readback.buffer, 1,
                        &(VkBufferCopy){.size = route->flags_size});
}

static void record_job(const struct vulkan_route *route, const struct paint_job *job,
                       const struct vulkan_image *source)
{
    const struct vulkan_set *set = (const struct vulkan_set *)job->set;
    struct paint_params params = job->params;
    VkBuffer target = set->slots[job->target].buffer;
    // A binding that the shader will not touch still needs a buffer.
    const VkBuffer buffers[BIND_COUNT] = {
        [BIND_SPRITE] = route->cuda ? target : set->sprite.buffer,
        [BIND_PATCH] = route->cuda ? target : set->patch.buffer,
        [BIND_MIRROR] = route->mirror.buffer,
        [BIND_PREVIOUS] =
            params.task == PAINT_FROM_SLOT ? set->slots[job->previous].buffer : target,
        [BIND_TARGET] = target,
    };
    if (route->cuda)
        params.saved_now = (struct rect){0};
    vulkan_dispatch_record(&set->dispatch, &route->pipeline, &route->vulkan, &params, buffers,
                           source);
}

// The encoder has let go of each target, but CUDA's last paint may still be reading or writing it.
// That is rare, and each semaphore costs a turn on a busy GPU, so look first.
static bool follow_cuda(struct vulkan_route *route, const struct pass *pass, struct error *error)
{
    for (const struct paint_job *job = pass->jobs; job; job = job->next) {
        if (cu.cuEventQuery(job->set->slots[job->previous].ready) != CUDA_SUCCESS)
            return timeline_follow_cuda(&route->timeline, error);
    }
    return true;
}

static bool submit(struct vulkan_route *route, const struct pass *pass, struct error *error)
{
    const struct vulkan_image *source = pass->frame ? pass->frame->buffer->import : &route->blank;
    if ((route->cuda && !follow_cuda(route, pass, error)) || !vulkan_begin(&route->vulkan, error))
        return false;
    record_hand_over(route, pass, source, true);
    if (pass->copy.area_count)
        record_copy(route, pass, source);
    for (const struct paint_job *job = pass->jobs; job; job = job->next) {
        if (runs_in_vulkan(route, job))
            record_job(route, job, source);
    }
    // A barrier that names the host may not transfer ownership, so this is one of its own.
    if (!route->cuda || pass->changed_tiles)
        record_memory_barrier(route);
    record_hand_over(route, pass, source, false);
    return VK_CALL(error, vkEndCommandBuffer, route->vulkan.commands) &&
           timeline_submit(&route->timeline, route->vulkan.commands, pass->fence, error) &&
           (!route->cuda || !pass->jobs || timeline_lead_cuda(&route->timeline, error));
}

static bool paint_with_cuda(const struct vulkan_route *route, const struct paint_job *job,
                            struct error *error)
{
    const struct vulkan_set *set = (const struct vulkan_set *)job->set;
    const struct slot *target = &set->base.slots[job->target];
    bool painted =
        runs_in_vulkan(route, job)
            ? cuda_blend_cursor(&route->painter, &job->params, &set->cursor, target, error)
            : cuda_paint(&route->painter, &job->params, &set->cursor, 0, target,
                         &set->base.slots[job->previous], error);
    return painted && cuda_slot_written(route->cuda, target, error);
}

static bool start(struct route *base, const struct pass *pass, struct error *error)
{
    struct vulkan_route *route = (struct vulkan_route *)base;
    if ((!route->cuda || pass_reads_source(pass)) && !submit(route, pass, error))
        return false;
    for (const struct paint_job *job = pass->jobs; route->cuda && job; job = job->next) {
        if (!paint_with_cuda(route, job, error))
            return false;
    }
    return true;
}

static bool finish(struct route *base, const struct pass *pass, int64_t timeout,
                   struct error *error)
{
    struct vulkan_route *route = (struct vulkan_route *)base;
    if ((!route->cuda || pass_reads_source(pass)) &&
        !timeline_wait(&route->timeline, timeout, error))
        return false;
    if (pass->changed_tiles)
        memcpy(pass->changed_tiles, route->readback.mapped, route->flags_size);
    return true;
}

static bool copy_mirror_to(struct vulkan_route *route, VkBuffer copy, size_t size,
                           struct error *error)
{
    VkCommandBuffer commands = route->vulkan.commands;
    if (!vulkan_begin(&route->vulkan, error))
        return false;
    vkCmdCopyBuffer(commands, route->mirror.buffer, copy, 1, &(VkBufferCopy){.size = size});
    record_memory_barrier(route);
    return VK_CALL(error, vkEndCommandBuffer, commands) &&
           timeline_submit(&route->timeline, commands, -1, error) &&
           timeline_wait(&route->timeline, READBACK_TIMEOUT, error);
}

static bool read_mirror(struct route *base, void *pixels, size_t size, struct error *error)
{
    struct vulkan_route *route = (struct vulkan_route *)base;
    struct vulkan_buffer copy;
    bool is_read = vulkan_buffer_init(&copy, &route->vulkan, BUFFER_READBACK, size, error) &&
                   copy_mirror_to(route, copy.buffer, size, error);
    if (is_read)
        memcpy(pixels, copy.mapped, size);
    vulkan_buffer_finish(&copy, &route->vulkan);
    return is_read;
}

const struct route_type vulkan_route = {
    .name = "vulkan",
    .takes_dmabufs = true,
    .writes = SLOT_CUDA | SLOT_DMABUF | SLOT_HOST,
    .create = create,
    .destroy = destroy,
    .resize_mirror = resize_mirror,
    .read_mirror = read_mirror,
    .set_size = sizeof(struct vulkan_set),
    .allocate_set = allocate_set,
    .free_set = free_set,
    .import_size = sizeof(struct vulkan_image),
    .import = import,
    .forget = forget,
    .set_sprite = set_sprite,
    .start = start,
    .finish = finish,
};
