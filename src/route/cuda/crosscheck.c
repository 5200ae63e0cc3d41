#include "route/cuda/crosscheck.h"

#include "base/clock.h"

// Drivers compile shaders when they first run.
#define GPU_TIMEOUT (50 * SECOND)

// The desktop may still be drawing, so two readings that differ are tried again.
enum {
    ATTEMPTS = 4,
    PAUSE_MICROSECONDS = 30000
};

// Vulkan's reading, as a mirror that CUDA has mapped.
struct reading {
    struct paint_params copy;
    struct vulkan_image image;
    struct vulkan_buffer mirror, unused_flags;
    CUexternalMemory mapping;
    uint64_t address;
    CUdeviceptr flags;
    size_t flags_size;
};

bool crosscheck_init(struct crosscheck *check, struct timeline *timeline, struct error *error)
{
    check->timeline = timeline;
    return vulkan_pipeline_init(&check->pipeline, timeline->vulkan, error) &&
           vulkan_dispatch_init(&check->dispatch, &check->pipeline, timeline->vulkan, error);
}

void crosscheck_finish(struct crosscheck *check)
{
    if (!check->timeline)
        return;
    vulkan_dispatch_finish(&check->dispatch, check->timeline->vulkan);
    vulkan_pipeline_finish(&check->pipeline, check->timeline->vulkan);
}

static bool reading_init(struct reading *reading, const struct vulkan *vulkan,
                         const struct buffer *buffer, struct error *error)
{
    struct rect whole = {0, 0, buffer->width, buffer->height}, tiles = rect_align(whole, TILE);
    reading->copy = (struct paint_params){.areas = {tiles},
                                          .area_count = 1,
                                          .task = COPY_TO_MIRROR,
                                          .source = {.width = whole.width, .height = whole.height}};
    paint_set_source(&reading->copy, buffer->format, whole);
    reading->flags_size = tile_flags_size(whole.width, whole.height);
    struct vulkan_buffer *mirror = &reading->mirror;
    int fd = -1;
    return vulkan_image_import(&reading->image, vulkan, buffer, error) &&
           vulkan_buffer_init(&reading->unused_flags, vulkan, BUFFER_PRIVATE, reading->flags_size,
                              error) &&
           vulkan_buffer_init(mirror, vulkan, BUFFER_FOR_CUDA,
                              (size_t)tiles.width * tiles.height * PIXEL_BYTES, error) &&
           vulkan_export_memory(vulkan, mirror->memory, mirror->handle_type, &fd, error) &&
           cuda_import_memory(fd, mirror->allocated, &reading->mapping, &reading->address, error) &&
           CUDA_CALL(error, cuMemAlloc, &reading->flags, reading->flags_size);
}

static void reading_finish(struct reading *reading, const struct vulkan *vulkan)
{
    vkQueueWaitIdle(vulkan->queue);
    cuda_free(&reading->flags);
    if (reading->address)
        cu.cuMemFree(reading->address);
    if (reading->mapping)
        cu.cuDestroyExternalMemory(reading->mapping);
    vulkan_buffer_finish(&reading->mirror, vulkan);
    vulkan_buffer_finish(&reading->unused_flags, vulkan);
    vulkan_image_finish(&reading->image, vulkan);
}

static bool read_with_vulkan(const struct crosscheck *check, const struct reading *reading,
                             struct error *error)
{
    const struct vulkan *vulkan = check->timeline->vulkan;
    if (!vulkan_begin(vulkan, error))
        return false;
    VkImageMemoryBarrier acquire = vulkan_image_barrier(&reading->image);
    acquire.dstAccessMask = VK_ACCESS_SHADER_READ_BIT;
    acquire.srcQueueFamilyIndex = VK_QUEUE_FAMILY_FOREIGN_EXT;
    acquire.dstQueueFamilyIndex = vulkan->queue_family;
    vkCmdPipelineBarrier(vulkan->commands, VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT,
                         VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, 0, 0, NULL, 0, NULL, 1, &acquire);
    VkBuffer buffers[BIND_COUNT];
    for (int i = 0; i < BIND_COUNT; i++)
        buffers[i] = i == BIND_MIRROR ? reading->mirror.buffer : reading->unused_flags.buffer;
    vulkan_dispatch_record(&check->dispatch, &check->pipeline, vulkan, &reading->copy, buffers,
                           &reading->image);
    return VK_CALL(error, vkEndCommandBuffer, vulkan->commands) &&
           timeline_submit(check->timeline, vulkan->commands, -1, error) &&
           timeline_wait(check->timeline, GPU_TIMEOUT, error) &&
           timeline_lead_cuda(check->timeline, error);
}

// Sets `*different` to the number of tiles that CUDA reads otherwise.
static bool compare(const struct cuda_painter *painter, const struct reading *reading,
                    uint64_t surface, int *different, struct error *error)
{
    CUstream stream = painter->cuda->stream;
    struct mirror_copy copy = {
        .surface = surface, .mirror = reading->address, .changed_tiles = reading->flags};
    uint32_t *flags = allocate(reading->flags_size);
    bool compared =
        CUDA_CALL(error, cuMemsetD8Async, reading->flags, 0, reading->flags_size, stream) &&
        cuda_copy_to_mirror(painter, stream, &reading->copy, copy, error) &&
        cuda_read(stream, flags, reading->flags, (int)reading->flags_size, error);
    *different = 0;
    for (size_t i = 0; i < reading->flags_size / sizeof *flags; i++)
        *different += flags[i] != 0;
    free(flags);
    return compared;
}

bool crosscheck_run(const struct crosscheck *check, const struct cuda_painter *painter,
                    const struct buffer *buffer, uint64_t surface, struct error *error)
{
    struct reading reading = {0};
    bool works = reading_init(&reading, check->timeline->vulkan, buffer, error);
    int different = 1;
    for (int attempt = 0; works && different && attempt < ATTEMPTS; attempt++) {
        if (attempt)
            usleep(PAUSE_MICROSECONDS);
        works = read_with_vulkan(check, &reading, error) &&
                compare(painter, &reading, surface, &different, error);
    }
    reading_finish(&reading, check->timeline->vulkan);
    return works &&
           (!different || fail(error, "CUDA reads %d tiles otherwise than Vulkan", different));
}
