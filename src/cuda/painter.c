#include "cuda/painter.h"

#include "base/embed.h"
#include "picture/paint.h"

EMBED(kernels_ptx, "kernels.ptx");

bool cuda_painter_init(struct cuda_painter *painter, const struct cuda *cuda, struct error *error)
{
    painter->cuda = cuda;
#define FIND(name) CUDA_CALL(error, cuModuleGetFunction, &painter->name, painter->module, #name)
    return CUDA_CALL(error, cuModuleLoadData, &painter->module, kernels_ptx) && FIND(paint) &&
           FIND(convert_mirror) && FIND(convert_surface) && FIND(copy_to_mirror);
#undef FIND
}

void cuda_painter_finish(struct cuda_painter *painter)
{
    if (!painter->module)
        return;
    cu.cuStreamSynchronize(painter->cuda->stream);
    cuda_free(&painter->mirror);
    cu.cuModuleUnload(painter->module);
}

bool cuda_cursor_init(struct cuda_cursor *cursor, size_t patch_size, struct error *error)
{
    return CUDA_CALL(error, cuMemAlloc, &cursor->sprite, SPRITE_MAX_SIZE) &&
           CUDA_CALL(error, cuMemAlloc, &cursor->patch, patch_size);
}

void cuda_cursor_finish(struct cuda_cursor *cursor)
{
    cuda_free(&cursor->sprite);
    cuda_free(&cursor->patch);
}

bool cuda_painter_set_sprite(const struct cuda_painter *painter, const struct cuda_cursor *cursor,
                             const struct sprite *sprite, struct error *error)
{
    // A copy from pageable memory has read its source by the time the call returns.
    int pitch = sprite->width * PIXEL_BYTES;
    return cuda_copy(painter->cuda->stream,
                     (struct cuda_surface){.device = cursor->sprite, .pitch = pitch},
                     (struct cuda_surface){.host = sprite->pixels, .pitch = pitch},
                     (struct rect){0, 0, pitch, sprite->height}, error);
}

static bool launch(CUstream stream, CUfunction kernel, int groups, void *args, struct error *error)
{
    return groups == 0 || CUDA_CALL(error, cuLaunchKernel, kernel, groups, 1, 1, GROUP_THREADS, 1,
                                    1, 0, stream, &args, NULL);
}

static void set_fixed_weights(struct paint_args *args)
{
    struct fixed_weights weights = colour_fixed_weights(&args->params);
    args->luma_offset = weights.luma_offset;
    for (int i = 0; i < 3; i++) {
        args->luma[i] = weights.luma[i];
        args->blue_chroma[i] = weights.blue_chroma[i];
        args->red_chroma[i] = weights.red_chroma[i];
    }
}

bool cuda_paint(const struct cuda_painter *painter, const struct paint_params *params,
                const struct cuda_cursor *cursor, uint64_t surface, const struct slot *target,
                const struct slot *previous, struct error *error)
{
    struct paint_args args = {
        .params = *params,
        .surface = surface,
        .mirror = painter->mirror,
        .previous = previous->device,
        .target = target->device,
        .patch = cursor->patch,
        .sprite = cursor->sprite,
    };
    CUstream stream = painter->cuda->stream;
    if (params->task == PAINT_FROM_SLOT || !paint_is_plain(params))
        return launch(stream, painter->paint, paint_groups(params, BLOCK_WIDTH), &args, error);
    set_fixed_weights(&args);
    CUfunction kernel =
        params->task == PAINT_FROM_BUFFER ? painter->convert_surface : painter->convert_mirror;
    return launch(stream, kernel, paint_groups(params, PLAIN_BLOCK_WIDTH), &args, error);
}

bool cuda_blend_cursor(const struct cuda_painter *painter, const struct paint_params *params,
                       const struct cuda_cursor *cursor, const struct slot *target,
                       struct error *error)
{
    struct paint_params blend = *params;
    blend.task = PAINT_FROM_SLOT;
    blend.saved_before = (struct rect){0};
    blend.areas[0] = blend.saved_now;
    blend.area_count = 1;
    return cuda_paint(painter, &blend, cursor, 0, target, target, error);
}

bool cuda_copy_to_mirror(const struct cuda_painter *painter, CUstream stream,
                         const struct paint_params *params, struct mirror_copy memory,
                         struct error *error)
{
    return launch(stream, painter->copy_to_mirror, paint_groups(params, PLAIN_BLOCK_WIDTH),
                  &(struct copy_args){*params, memory}, error);
}
