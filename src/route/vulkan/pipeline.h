// The paint kernel as a Vulkan compute pipeline.
#pragma once

#include "route/vulkan/buffer.h"
#include "route/vulkan/image.h"

// The shader's buffers, in the order of their bindings.
enum {
    BIND_PARAMS,
    BIND_SPRITE,
    BIND_PATCH,
    BIND_PREVIOUS,
    BIND_TARGET,
    BIND_COUNT
};

struct vulkan_pipeline {
    VkSampler sampler;
    VkDescriptorSetLayout set_layouts[2]; // the buffers, and the source
    VkPipelineLayout layout;
    VkPipeline pipeline;
    VkDescriptorPool pool;
    VkDescriptorSet sets[2];
};

// Starts zeroed, and needs finishing even after a failure.
bool vulkan_pipeline_init(struct vulkan_pipeline *pipeline, const struct vulkan *vulkan,
                          struct error *error);
void vulkan_pipeline_finish(struct vulkan_pipeline *pipeline, const struct vulkan *vulkan);

// Records one dispatch. The one before must have completed, as they share their descriptors.
void vulkan_pipeline_dispatch(const struct vulkan_pipeline *pipeline, const struct vulkan *vulkan,
                              const VkBuffer buffers[BIND_COUNT], const struct vulkan_image *source,
                              int groups);
