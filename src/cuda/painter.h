// Runs the paint kernel on the capture stream. For the capture thread alone.
#pragma once

#include "cuda/memory.h"
#include "picture/sprite.h"

struct cuda_painter {
    const struct cuda *cuda;
    CUmodule module;
    CUfunction paint, convert_plain;
    CUdeviceptr sprite, patch;
};

bool cuda_painter_init(struct cuda_painter *painter, const struct cuda *cuda, struct error *error);
void cuda_painter_finish(struct cuda_painter *painter);

bool cuda_painter_allocate_patch(struct cuda_painter *painter, size_t size, struct error *error);
bool cuda_painter_set_sprite(struct cuda_painter *painter, const struct sprite *sprite,
                             struct error *error);

// Paints from the previous slot: a cursor move.
bool cuda_paint_from_slot(const struct cuda_painter *painter, const struct paint_params *params,
                          const struct slot *target, const struct slot *previous,
                          struct error *error);

// Paints from pixels in CUDA memory, whose rows are padded to whole tiles.
bool cuda_paint_from_source(const struct cuda_painter *painter, const struct paint_params *params,
                            const struct slot *target, struct cuda_surface source,
                            struct error *error);

// Saves what is under the cursor and blends it, in a slot that was just converted without one.
bool cuda_blend_cursor(const struct cuda_painter *painter, const struct paint_params *params,
                       const struct slot *target, struct error *error);
