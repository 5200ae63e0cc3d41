// Dmabufs as GL textures.
#pragma once

#include "route/egl/context.h"

struct egl_texture {
    EGLImage image; // NULL for a texture of GL's own
    GLuint name;
};

void egl_list_dmabuf_kinds(const struct egl *egl, struct dmabuf_kinds *kinds);

// Each starts from a zeroed texture, which needs finishing even after a failure. The buffer keeps
// its descriptors.

// Only the image, with no texture.
bool egl_texture_create_image(struct egl_texture *texture, const struct egl *egl,
                              const struct buffer *buffer, struct error *error);

// For reading as GL_TEXTURE_EXTERNAL_OES, which every modifier allows.
bool egl_texture_import_source(struct egl_texture *texture, const struct egl *egl,
                               const struct buffer *buffer, struct error *error);

// RGBA8 that a shader can write: in a dmabuf, or in GL's own memory when the buffer has no planes.
bool egl_texture_init_target(struct egl_texture *texture, const struct egl *egl,
                             const struct buffer *buffer, struct error *error);

// Leaves it zeroed.
void egl_texture_finish(struct egl_texture *texture, const struct egl *egl);
