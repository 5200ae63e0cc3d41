// The paint kernel as a Vulkan compute pipeline.
#pragma once

#include "route/vulkan/buffer.h"
#include "route/vulkan/image.h"

// The shader's buffers, in the order of their bindings.
enum {
    BIND_PARAMS,
    BIND_SPRITE,
    BIND_PATCH,
    BIND_MIRROR,
    BIND_PREVIOUS,
    BIND_TARGET,
    BIND_COUNT
};

struct vulkan_pipeline {
    VkSampler sampler;
    VkDescriptorSetLayout set_layouts[2]; // the buffers, and the source
    VkPipelineLayout layout;
    VkPipeline pipeline;
};

// What one dispatch of a submission has for itself.
struct vulkan_dispatch {
    VkDescriptorPool pool;
    VkDescriptorSet sets[2];
    struct vulkan_buffer params;
};

// Both start zeroed, and need finishing even after a failure.
bool vulkan_pipeline_init(struct vulkan_pipeline *pipeline, const struct vulkan *vulkan,
                          struct error *error);
void vulkan_pipeline_finish(struct vulkan_pipeline *pipeline, const struct vulkan *vulkan);
bool vulkan_dispatch_init(struct vulkan_dispatch *dispatch, const struct vulkan_pipeline *pipeline,
                          const struct vulkan *vulkan, struct error *error);
void vulkan_dispatch_finish(struct vulkan_dispatch *dispatch, const struct vulkan *vulkan);

// Records it, with `buffers[BIND_PARAMS]` left out. Its last run must have completed.
void vulkan_dispatch_record(const struct vulkan_dispatch *dispatch,
                            const struct vulkan_pipeline *pipeline, const struct vulkan *vulkan,
                            const struct paint_params *params, const VkBuffer buffers[BIND_COUNT],
                            const struct vulkan_image *source);
