// The usual way from a desktop's texture to NVENC: GL draws the two planes, and CUDA maps them,
// copies them and unmaps them. It imports nothing for each frame, and blends no cursor.
#pragma once

#include "cuda/memory.h"
#include "route/egl/context.h"

struct baseline {
    const struct cuda *cuda;
    struct egl egl;
    GLuint programs[2], framebuffers[2];
    CUgraphicsResource planes[2];
    struct slot slot;
};

// `pixels` are four bytes each, with no padding. It has the thread's GL context until it finishes.
bool baseline_init(struct baseline *baseline, struct cuda *cuda, struct slot_format format,
                   const void *pixels, struct error *error);
void baseline_finish(struct baseline *baseline);

// Enqueues all of it, and then the slot's `ready`.
bool baseline_convert(struct baseline *baseline, struct error *error);
