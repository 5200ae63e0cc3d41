#include "route/vulkan/timeline.h"

#include <errno.h>
#include <fcntl.h>

#define OPAQUE_FD VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_OPAQUE_FD_BIT

static bool share_with_cuda(struct timeline *timeline, struct error *error)
{
    const struct vulkan *vulkan = timeline->vulkan;
    VkSemaphoreGetFdInfoKHR info = {VK_STRUCTURE_TYPE_SEMAPHORE_GET_FD_INFO_KHR, NULL,
                                    timeline->semaphore, OPAQUE_FD};
    int fd = -1;
    return vulkan_check(vulkan->get_semaphore_fd(vulkan->device, &info, &fd), "vkGetSemaphoreFdKHR",
                        error) &&
           cuda_import_timeline(fd, &timeline->shared, error);
}

bool timeline_init(struct timeline *timeline, const struct vulkan *vulkan, const struct cuda *cuda,
                   struct error *error)
{
    timeline->vulkan = vulkan;
    timeline->cuda = cuda;
    if (cuda && !vulkan->get_semaphore_fd)
        return fail(error, "%s cannot share semaphores: update its driver", vulkan->name);

    VkExportSemaphoreCreateInfo export = {VK_STRUCTURE_TYPE_EXPORT_SEMAPHORE_CREATE_INFO, NULL,
                                          OPAQUE_FD};
    VkSemaphoreTypeCreateInfo type = {VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO,
                                      cuda ? &export : NULL, VK_SEMAPHORE_TYPE_TIMELINE, 0};
    VkSemaphoreCreateInfo counting = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, &type, 0};
    VkSemaphoreCreateInfo binary = {VK_STRUCTURE_TYPE_SEMAPHORE_CREATE_INFO, NULL, 0};
    return VK_CALL(error, vkCreateSemaphore, vulkan->device, &counting, NULL,
                   &timeline->semaphore) &&
           VK_CALL(error, vkCreateSemaphore, vulkan->device, &binary, NULL, &timeline->fence) &&
           (!cuda || share_with_cuda(timeline, error));
}

void timeline_finish(struct timeline *timeline)
{
    if (!timeline->vulkan)
        return;
    if (timeline->shared)
        cu.cuDestroyExternalSemaphore(timeline->shared);
    vkDestroySemaphore(timeline->vulkan->device, timeline->semaphore, NULL);
    vkDestroySemaphore(timeline->vulkan->device, timeline->fence, NULL);
}

bool timeline_follow_cuda(struct timeline *timeline, struct error *error)
{
    return cuda_signal_timeline(timeline->cuda, timeline->shared, ++timeline->value, error);
}

static bool import_fence(struct timeline *timeline, int sync_file, struct error *error)
{
    const struct vulkan *vulkan = timeline->vulkan;
    VkImportSemaphoreFdInfoKHR import = {
        .sType = VK_STRUCTURE_TYPE_IMPORT_SEMAPHORE_FD_INFO_KHR,
        .semaphore = timeline->fence,
        .flags = VK_SEMAPHORE_IMPORT_TEMPORARY_BIT,
        .handleType = VK_EXTERNAL_SEMAPHORE_HANDLE_TYPE_SYNC_FD_BIT,
        .fd = fcntl(sync_file, F_DUPFD_CLOEXEC, 0),
    };
    if (import.fd < 0)
        return fail(error, "dup: %s", strerror(errno));
    if (vulkan->import_semaphore_fd(vulkan->device, &import) == VK_SUCCESS)
        return true; // Vulkan owns the copy now
    close(import.fd);
    return fail(error, "%s refuses the desktop's fence", vulkan->name);
}

bool timeline_submit(struct timeline *timeline, VkCommandBuffer commands, int sync_file,
                     struct error *error)
{
    VkSemaphore waits[2];
    uint64_t wait_values[2] = {0};
    uint32_t count = 0;
    if (timeline->value > timeline->submitted) {
        wait_values[count] = timeline->value;
        waits[count++] = timeline->semaphore;
    }
    if (sync_file >= 0) {
        if (!import_fence(timeline, sync_file, error))
            return false;
        waits[count++] = timeline->fence;
    }

    uint64_t done = timeline->value + 1;
    VkPipelineStageFlags stages[] = {VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                                     VK_PIPELINE_STAGE_ALL_COMMANDS_BIT};
    VkTimelineSemaphoreSubmitInfo values = {
        VK_STRUCTURE_TYPE_TIMELINE_SEMAPHORE_SUBMIT_INFO, NULL, count, wait_values, 1, &done};
    VkSubmitInfo submit = {
        .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
        .pNext = &values,
        .waitSemaphoreCount = count,
        .pWaitSemaphores = waits,
        .pWaitDstStageMask = stages,
        .commandBufferCount = commands != NULL,
        .pCommandBuffers = &commands,
        .signalSemaphoreCount = 1,
        .pSignalSemaphores = &timeline->semaphore,
    };
    if (!VK_CALL(error, vkQueueSubmit, timeline->vulkan->queue, 1, &submit, VK_NULL_HANDLE))
        return false;
    timeline->value = timeline->submitted = done;
    return true;
}

bool timeline_lead_cuda(const struct timeline *timeline, struct error *error)
{
    return cuda_wait_timeline(timeline->cuda, timeline->shared, timeline->submitted, error);
}

bool timeline_wait(const struct timeline *timeline, int64_t timeout, struct error *error)
{
    VkSemaphoreWaitInfo wait = {
        .sType = VK_STRUCTURE_TYPE_SEMAPHORE_WAIT_INFO,
        .semaphoreCount = 1,
        .pSemaphores = &timeline->semaphore,
        .pValues = &timeline->submitted,
    };
    return VK_CALL(error, vkWaitSemaphores, timeline->vulkan->device, &wait, timeout);
}
