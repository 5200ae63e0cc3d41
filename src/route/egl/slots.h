// The egl route paints into textures that hold a slot's bytes, four to a texel. This is how each
// kind of slot gets them: a dmabuf is the texture's own memory, CUDA maps it and copies what was
// painted, and the CPU reads that back.
#pragma once

#include "cuda/memory.h"
#include "route/egl/texture.h"

struct egl_slot {
    struct egl_texture texture;
    CUgraphicsResource registered;
    GLuint framebuffer;
};

// `slot` has its memory kind and layout set. Both need finishing even after a failure.
bool egl_slot_init(struct egl_slot *gl, struct slot *slot, const struct egl *egl,
                   const char *render_node, struct error *error);
void egl_slot_finish(struct egl_slot *gl, struct slot *slot, const struct egl *egl);

// Enqueued on the capture stream, which the mapping orders after GL's work.
bool egl_slot_copy_to_cuda(struct egl_slot *gl, const struct slot *slot, const struct cuda *cuda,
                           const struct paint_params *params, struct error *error);

bool egl_slot_read_back(const struct egl_slot *gl, const struct slot *slot,
                        const struct paint_params *params, struct error *error);

// Waits for the GPU. Not for a slot in CUDA memory.
uint32_t egl_slot_first_word(const struct egl_slot *gl);
