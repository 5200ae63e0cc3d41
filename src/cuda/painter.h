// Runs the paint kernel on the capture stream. For the capture thread alone.
#pragma once

#include "cuda/kernel_args.h"
#include "cuda/memory.h"
#include "picture/sprite.h"

struct cuda_painter {
    const struct cuda *cuda;
    CUmodule module;
    CUfunction paint, convert_mirror, convert_surface, copy_to_mirror;
    CUdeviceptr mirror; // where the route has one in CUDA's memory
};

// What painting needs for one canvas, beside its slots.
struct cuda_cursor {
    CUdeviceptr sprite, patch;
};

// Both start zeroed, and need finishing even after a failure.
bool cuda_painter_init(struct cuda_painter *painter, const struct cuda *cuda, struct error *error);
void cuda_painter_finish(struct cuda_painter *painter);
bool cuda_cursor_init(struct cuda_cursor *cursor, size_t patch_size, struct error *error);
void cuda_cursor_finish(struct cuda_cursor *cursor);

bool cuda_painter_set_sprite(const struct cuda_painter *painter, const struct cuda_cursor *cursor,
                             const struct sprite *sprite, struct error *error);

// Paints from the buffer's surface, the mirror or the previous slot, as `params` say.
bool cuda_paint(const struct cuda_painter *painter, const struct paint_params *params,
                const struct cuda_cursor *cursor, uint64_t surface, const struct slot *target,
                const struct slot *previous, struct error *error);

// Saves what is under the cursor and blends it, in a slot that was just converted without one.
bool cuda_blend_cursor(const struct cuda_painter *painter, const struct paint_params *params,
                       const struct cuda_cursor *cursor, const struct slot *target,
                       struct error *error);

// Runs COPY_TO_MIRROR on `stream`.
bool cuda_copy_to_mirror(const struct cuda_painter *painter, CUstream stream,
                         const struct paint_params *params, struct mirror_copy memory,
                         struct error *error);
