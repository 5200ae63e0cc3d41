#include "cuda/painter.h"

#include "base/embed.h"
#include "cuda/kernel_args.h"
#include "picture/paint.h"

EMBED(kernels_ptx, "kernels.ptx");

bool cuda_painter_init(struct cuda_painter *painter, const struct cuda *cuda, struct error *error)
{
    painter->cuda = cuda;
    return CUDA_CALL(error, cuModuleLoadData, &painter->module, kernels_ptx) &&
           CUDA_CALL(error, cuModuleGetFunction, &painter->paint, painter->module, "paint") &&
           CUDA_CALL(error, cuModuleGetFunction, &painter->convert_plain, painter->module,
                     "convert_plain") &&
           CUDA_CALL(error, cuMemAlloc, &painter->sprite, SPRITE_MAX_SIZE);
}

void cuda_painter_finish(struct cuda_painter *painter)
{
    if (!painter->module)
        return;
    cu.cuStreamSynchronize(painter->cuda->stream);
    cuda_free(&painter->sprite);
    cuda_free(&painter->patch);
    cu.cuModuleUnload(painter->module);
}

bool cuda_painter_allocate_patch(struct cuda_painter *painter, size_t size, struct error *error)
{
    cuda_free(&painter->patch);
    return CUDA_CALL(error, cuMemAlloc, &painter->patch, size);
}

bool cuda_painter_set_sprite(struct cuda_painter *painter, const struct sprite *sprite,
                             struct error *error)
{
    // A copy from pageable memory has read its source by the time the call returns.
    int pitch = sprite->width * PIXEL_BYTES;
    return cuda_copy(painter->cuda->stream,
                     (struct cuda_surface){.device = painter->sprite, .pitch = pitch},
                     (struct cuda_surface){.host = sprite->pixels, .pitch = pitch},
                     (struct rect){0, 0, pitch, sprite->height}, error);
}

static bool launch(const struct cuda_painter *painter, CUfunction kernel, int groups, void *args,
                   struct error *error)
{
    return groups == 0 || CUDA_CALL(error, cuLaunchKernel, kernel, groups, 1, 1, GROUP_THREADS, 1,
                                    1, 0, painter->cuda->stream, &args, NULL);
}

static bool launch_paint(const struct cuda_painter *painter, struct paint_args *args,
                         struct error *error)
{
    args->patch = painter->patch;
    args->sprite = painter->sprite;
    return launch(painter, painter->paint, paint_groups(&args->params, BLOCK_WIDTH), args, error);
}

bool cuda_paint_from_slot(const struct cuda_painter *painter, const struct paint_params *params,
                          const struct slot *target, const struct slot *previous,
                          struct error *error)
{
    struct paint_args args = {*params, .previous = previous->device, .target = target->device};
    return launch_paint(painter, &args, error);
}

bool cuda_blend_cursor(const struct cuda_painter *painter, const struct paint_params *params,
                       const struct slot *target, struct error *error)
{
    struct paint_params blend = *params;
    blend.from_source = false;
    blend.saved_before = (struct rect){0};
    blend.areas[0] = blend.saved_now;
    blend.area_count = 1;
    return cuda_paint_from_slot(painter, &blend, target, target, error);
}

static bool convert_plain(const struct cuda_painter *painter, const struct paint_params *params,
                          const struct slot *target, struct cuda_surface source,
                          struct error *error)
{
    struct convert_plain_args args = {
        .area_count = params->area_count,
        .source = source.device,
        .target = target->device,
        .source_pitch = source.pitch,
        .pitch = params->pitch,
        .rows = params->rows,
    };
    memcpy(args.areas, params->areas, sizeof args.areas);
    struct fixed_weights weights = colour_fixed_weights(params);
    for (int i = 0; i < 3; i++) {
        args.luma[i] = weights.luma[i];
        args.blue_chroma[i] = weights.blue_chroma[i];
        args.red_chroma[i] = weights.red_chroma[i];
    }
    return launch(painter, painter->convert_plain, paint_groups(params, PLAIN_BLOCK_WIDTH), &args,
                  error);
}

bool cuda_paint_from_source(const struct cuda_painter *painter, const struct paint_params *params,
                            const struct slot *target, struct cuda_surface source,
                            struct error *error)
{
    if (paint_is_plain(params) && params->source.origin_x == 0 && params->source.origin_y == 0)
        return convert_plain(painter, params, target, source, error) &&
               cuda_blend_cursor(painter, params, target, error);
    struct paint_args args = {*params, source.device, .target = target->device,
                              .source_pitch = source.pitch};
    return launch_paint(painter, &args, error);
}
