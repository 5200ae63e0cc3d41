// Orders the route's work on the GPU: the desktop's fence, then Vulkan, then CUDA, then Vulkan
// again. One timeline semaphore counts up through all of it.
#pragma once

#include "cuda/external.h"
#include "route/vulkan/device.h"

struct timeline {
    const struct vulkan *vulkan;
    const struct cuda *cuda; // NULL: Vulkan alone
    VkSemaphore semaphore;
    CUexternalSemaphore shared;
    VkSemaphore fence;  // takes the desktop's sync file for one submission
    uint64_t value;     // the highest that anyone was told to signal
    uint64_t submitted; // the highest that Vulkan was told to signal
};

// Starts zeroed, and needs finishing even after a failure.
bool timeline_init(struct timeline *timeline, const struct vulkan *vulkan, const struct cuda *cuda,
                   struct error *error);
void timeline_finish(struct timeline *timeline);

// Makes the next submission wait for all that CUDA's capture stream has been given.
bool timeline_follow_cuda(struct timeline *timeline, struct error *error);

// Submits the commands, or none, to run once `sync_file` (borrowed, or -1) has signalled.
bool timeline_submit(struct timeline *timeline, VkCommandBuffer commands, int sync_file,
                     struct error *error);

// Makes what CUDA's capture stream is given next wait for the last submission.
bool timeline_lead_cuda(const struct timeline *timeline, struct error *error);

// Waits on the CPU for the last submission.
bool timeline_wait(const struct timeline *timeline, int64_t timeout, struct error *error);
