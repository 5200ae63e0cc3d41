// Holds CUDA's reading of a dmabuf to Vulkan's. A driver may register an image whose layout its
// CUDA side then gets wrong.
#pragma once

#include "cuda/painter.h"
#include "route/vulkan/pipeline.h"
#include "route/vulkan/timeline.h"

struct crosscheck {
    struct timeline *timeline; // borrowed; it has the Vulkan device and the CUDA context
    struct vulkan_pipeline pipeline;
    struct vulkan_dispatch dispatch;
};

// It starts zeroed, and needs finishing even after a failure.
bool crosscheck_init(struct crosscheck *check, struct timeline *timeline, struct error *error);
void crosscheck_finish(struct crosscheck *check);

// Fails unless `surface` shows every pixel as route `vulkan` would read it from the buffer.
bool crosscheck_run(const struct crosscheck *check, const struct cuda_painter *painter,
                    const struct buffer *buffer, uint64_t surface, struct error *error);
