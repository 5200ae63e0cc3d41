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
           CUDA_CALL(error, cuModuleGetFunction, &painter->copy_to_mirror, painter->module,
                     "copy_to_mirror");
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

static bool paint(const struct cuda_painter *painter, const struct paint_params *params,
                  const struct cuda_cursor *cursor, const struct slot *target,
                  const struct slot *previous, struct error *error)
{
    struct paint_args args = {
        .params = *params,
        .mirror = painter->mirror,
        .previous = previous->device,
        .target = target->device,
        .patch = cursor->patch,
        .sprite = cursor->sprite,
    };
    return launch(painter->cuda->stream, painter->paint, paint_groups(params, BLOCK_WIDTH), &args,
                  error);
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
    return paint(painter, &blend, cursor, target, target, error);
}

static bool convert_plain(const struct cuda_painter *painter, const struct paint_params *params,
                          const struct slot *target, struct error *error)
{
    struct fixed_weights weights = colour_fixed_weights(params);
    struct convert_plain_args args = {
        .area_count = params->area_count,
        .luma_offset = weights.luma_offset,
        .source = painter->mirror,
        .target = target->device,
        .source_pitch = params->mirror_pitch * PIXEL_BYTES,
        .pitch = params->pitch,
        .rows = params->rows,
    };
    memcpy(args.areas, params->areas, sizeof args.areas);
    for (int i = 0; i < 3; i++) {
        args.luma[i] = weights.luma[i];
        args.blue_chroma[i] = weights.blue_chroma[i];
        args.red_chroma[i] = weights.red_chroma[i];
    }
    return launch(painter->cuda->stream, painter->convert_plain,
                  paint_groups(params, PLAIN_BLOCK_WIDTH), &args, error);
}

bool cuda_paint(const struct cuda_painter *painter, const struct paint_params *params,
                const struct cuda_cursor *cursor, const struct slot *target,
                const struct slot *previous, struct error *error)
{
    if (params->task == PAINT_FROM_SLOT || !paint_is_plain(params))
        return paint(painter, params, cursor, target, previous, error);
    return convert_plain(painter, params, target, error) &&
           cuda_blend_cursor(painter, params, cursor, target, error);
}

bool cuda_copy_to_mirror(const struct cuda_painter *painter, CUstream stream,
                         const struct paint_params *params, CUdeviceptr source,
                         CUdeviceptr changed_tiles, struct error *error)
{
    struct copy_to_mirror_args args = {
        .area_count = params->area_count,
        .source = source,
        .mirror = painter->mirror,
        .changed_tiles = changed_tiles,
        .pitch = params->mirror_pitch,
    };
    memcpy(args.areas, params->areas, sizeof args.areas);
    return launch(stream, painter->copy_to_mirror, paint_groups(params, PLAIN_BLOCK_WIDTH), &args,
                  error);
}
