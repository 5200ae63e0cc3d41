#include "route/vulkan/pipeline.h"

#include "base/embed.h"

EMBED(paint_spirv, "paint.spv");

static VkDescriptorType type_of(int binding)
{
    return binding == BIND_PARAMS ? VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER
                                  : VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
}

static bool create_layouts(struct vulkan_pipeline *pipeline, VkDevice device, struct error *error)
{
    VkSamplerCreateInfo sampler = {.sType = VK_STRUCTURE_TYPE_SAMPLER_CREATE_INFO};
    VkDescriptorSetLayoutBinding buffers[BIND_COUNT];
    for (int i = 0; i < BIND_COUNT; i++)
        buffers[i] =
            (VkDescriptorSetLayoutBinding){i, type_of(i), 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    VkDescriptorSetLayoutBinding source = {0, VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, 1,
                                           VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    VkDescriptorSetLayoutCreateInfo sets[] = {
        {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, NULL, 0, BIND_COUNT, buffers},
        {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, NULL, 0, 1, &source},
    };
    VkPipelineLayoutCreateInfo layout = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = ARRAY_SIZE(sets),
        .pSetLayouts = pipeline->set_layouts,
    };
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++) {
        if (!VK_CALL(error, vkCreateDescriptorSetLayout, device, &sets[i], NULL,
                     &pipeline->set_layouts[i]))
            return false;
    }
    return VK_CALL(error, vkCreateSampler, device, &sampler, NULL, &pipeline->sampler) &&
           VK_CALL(error, vkCreatePipelineLayout, device, &layout, NULL, &pipeline->layout);
}

bool vulkan_dispatch_init(struct vulkan_dispatch *dispatch, const struct vulkan_pipeline *pipeline,
                          const struct vulkan *vulkan, struct error *error)
{
    VkDevice device = vulkan->device;
    VkDescriptorPoolSize sizes[] = {
        {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER, 1},
        {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, BIND_COUNT - 1},
        {VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER, 1},
    };
    VkDescriptorPoolCreateInfo pool = {
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
        .maxSets = ARRAY_SIZE(dispatch->sets),
        .poolSizeCount = ARRAY_SIZE(sizes),
        .pPoolSizes = sizes,
    };
    if (!VK_CALL(error, vkCreateDescriptorPool, device, &pool, NULL, &dispatch->pool))
        return false;
    VkDescriptorSetAllocateInfo sets = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, NULL,
                                        dispatch->pool, ARRAY_SIZE(dispatch->sets),
                                        pipeline->set_layouts};
    return VK_CALL(error, vkAllocateDescriptorSets, device, &sets, dispatch->sets) &&
           vulkan_buffer_init(&dispatch->params, vulkan, BUFFER_UPLOAD, sizeof(struct paint_params),
                              error);
}

void vulkan_dispatch_finish(struct vulkan_dispatch *dispatch, const struct vulkan *vulkan)
{
    vkDestroyDescriptorPool(vulkan->device, dispatch->pool, NULL);
    vulkan_buffer_finish(&dispatch->params, vulkan);
}

static bool compile(struct vulkan_pipeline *pipeline, VkDevice device, struct error *error)
{
    VkShaderModuleCreateInfo code = {
        .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
        .codeSize = (uintptr_t)paint_spirv_end - (uintptr_t)paint_spirv,
        .pCode = (const void *)paint_spirv,
    };
    VkComputePipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
        .stage.stage = VK_SHADER_STAGE_COMPUTE_BIT,
        .stage.pName = "main",
        .layout = pipeline->layout,
    };
    if (!VK_CALL(error, vkCreateShaderModule, device, &code, NULL, &info.stage.module))
        return false;
    bool compiled = VK_CALL(error, vkCreateComputePipelines, device, VK_NULL_HANDLE, 1, &info, NULL,
                            &pipeline->pipeline);
    vkDestroyShaderModule(device, info.stage.module, NULL);
    return compiled;
}

bool vulkan_pipeline_init(struct vulkan_pipeline *pipeline, const struct vulkan *vulkan,
                          struct error *error)
{
    return create_layouts(pipeline, vulkan->device, error) &&
           compile(pipeline, vulkan->device, error);
}

void vulkan_pipeline_finish(struct vulkan_pipeline *pipeline, const struct vulkan *vulkan)
{
    vkDestroyPipeline(vulkan->device, pipeline->pipeline, NULL);
    vkDestroyPipelineLayout(vulkan->device, pipeline->layout, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(pipeline->set_layouts); i++)
        vkDestroyDescriptorSetLayout(vulkan->device, pipeline->set_layouts[i], NULL);
    vkDestroySampler(vulkan->device, pipeline->sampler, NULL);
}

void vulkan_dispatch_record(const struct vulkan_dispatch *dispatch,
                            const struct vulkan_pipeline *pipeline, const struct vulkan *vulkan,
                            const struct paint_params *params, const VkBuffer buffers[BIND_COUNT],
                            const struct vulkan_image *source)
{
    memcpy(dispatch->params.mapped, params, sizeof *params);
    VkDescriptorBufferInfo ranges[BIND_COUNT];
    VkWriteDescriptorSet writes[BIND_COUNT + 1];
    for (int i = 0; i < BIND_COUNT; i++) {
        ranges[i] = (VkDescriptorBufferInfo){
            i == BIND_PARAMS ? dispatch->params.buffer : buffers[i], 0, VK_WHOLE_SIZE};
        writes[i] = (VkWriteDescriptorSet){
            .sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
            .dstSet = dispatch->sets[0],
            .dstBinding = i,
            .descriptorCount = 1,
            .descriptorType = type_of(i),
            .pBufferInfo = &ranges[i],
        };
    }
    VkDescriptorImageInfo image = {pipeline->sampler, source->view, VK_IMAGE_LAYOUT_GENERAL};
    writes[BIND_COUNT] = (VkWriteDescriptorSet){
        .sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
        .dstSet = dispatch->sets[1],
        .descriptorCount = 1,
        .descriptorType = VK_DESCRIPTOR_TYPE_COMBINED_IMAGE_SAMPLER,
        .pImageInfo = &image,
    };
    vkUpdateDescriptorSets(vulkan->device, ARRAY_SIZE(writes), writes, 0, NULL);

    vkCmdBindPipeline(vulkan->commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->pipeline);
    vkCmdBindDescriptorSets(vulkan->commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline->layout, 0,
                            ARRAY_SIZE(dispatch->sets), dispatch->sets, 0, NULL);
    vkCmdDispatch(vulkan->commands, paint_groups(params, BLOCK_WIDTH), 1, 1);
}
