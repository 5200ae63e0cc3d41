#include "route/egl/texture.h"

#include <drm_fourcc.h>

void egl_list_dmabuf_kinds(const struct egl *egl, struct dmabuf_kinds *kinds)
{
    for (int format = 0; format < PIXEL_FORMAT_COUNT; format++) {
        struct modifiers *modifiers = &kinds->formats[format];
        EGLuint64KHR values[ARRAY_SIZE(modifiers->values) - 1];
        EGLint count = 0;
        if (!egl->eglQueryDmaBufModifiersEXT(egl->display, (EGLint)pixel_formats[format].drm,
                                             ARRAY_SIZE(values), values, NULL, &count))
            continue;
        for (int i = 0; i < count; i++)
            modifiers_add(modifiers, values[i]);
        // Unlike Vulkan, EGL takes buffers whose layout only the driver knows.
        modifiers_add(modifiers, DRM_FORMAT_MOD_INVALID);
    }
}

bool egl_texture_create_image(struct egl_texture *texture, const struct egl *egl,
                              const struct buffer *buffer, struct error *error)
{
#define PLANE_KEYS(n)                                                                 \
    {                                                                                 \
        EGL_DMA_BUF_PLANE##n##_FD_EXT, EGL_DMA_BUF_PLANE##n##_OFFSET_EXT,             \
            EGL_DMA_BUF_PLANE##n##_PITCH_EXT, EGL_DMA_BUF_PLANE##n##_MODIFIER_LO_EXT, \
            EGL_DMA_BUF_PLANE##n##_MODIFIER_HI_EXT                                    \
    }
    enum {
        KEYS = 5,
        KEYS_WITHOUT_MODIFIER = 3
    };
    static const EGLAttrib keys[DMABUF_PLANES][KEYS] = {PLANE_KEYS(0), PLANE_KEYS(1), PLANE_KEYS(2),
                                                        PLANE_KEYS(3)};
#undef PLANE_KEYS
    EGLAttrib list[6 + 2 * KEYS * DMABUF_PLANES + 1] = {EGL_WIDTH,
                                                        buffer->width,
                                                        EGL_HEIGHT,
                                                        buffer->height,
                                                        EGL_LINUX_DRM_FOURCC_EXT,
                                                        pixel_formats[buffer->format].drm};
    EGLAttrib *next = list + 6;
    int key_count = buffer->modifier == DRM_FORMAT_MOD_INVALID ? KEYS_WITHOUT_MODIFIER : KEYS;
    for (int i = 0; i < buffer->plane_count; i++) {
        const struct dmabuf_plane *plane = &buffer->planes[i];
        EGLAttrib values[KEYS] = {plane->fd, plane->offset, plane->stride,
                                  (uint32_t)buffer->modifier, (uint32_t)(buffer->modifier >> 32)};
        for (int key = 0; key < key_count; key++) {
            *next++ = keys[i][key];
            *next++ = values[key];
        }
    }
    *next = EGL_NONE;
    texture->image =
        eglCreateImage(egl->display, EGL_NO_CONTEXT, EGL_LINUX_DMA_BUF_EXT, NULL, list);
    return texture->image || egl_failed("eglCreateImage", error);
}

static void create_texture(struct egl_texture *texture, GLenum target)
{
    glGenTextures(1, &texture->name);
    glBindTexture(target, texture->name);
    glTexParameteri(target, GL_TEXTURE_MIN_FILTER, GL_NEAREST);
    glTexParameteri(target, GL_TEXTURE_MAG_FILTER, GL_NEAREST);
}

bool egl_texture_import_source(struct egl_texture *texture, const struct egl *egl,
                               const struct buffer *buffer, struct error *error)
{
    if (!egl_texture_create_image(texture, egl, buffer, error))
        return false;
    create_texture(texture, GL_TEXTURE_EXTERNAL_OES);
    egl->glEGLImageTargetTexture2DOES(GL_TEXTURE_EXTERNAL_OES, texture->image);
    return gl_check("glEGLImageTargetTexture2DOES", error);
}

bool egl_texture_init_target(struct egl_texture *texture, const struct egl *egl,
                             const struct buffer *buffer, struct error *error)
{
    create_texture(texture, GL_TEXTURE_2D);
    if (buffer->plane_count == 0) {
        glTexStorage2D(GL_TEXTURE_2D, 1, GL_RGBA8, buffer->width, buffer->height);
        return gl_check("glTexStorage2D", error);
    }
    if (!gl_has_extension("GL_EXT_EGL_image_storage"))
        return fail(error, "%s cannot write to dmabufs: update its driver", egl->name);
    if (!egl_texture_create_image(texture, egl, buffer, error))
        return false;
    egl->glEGLImageTargetTexStorageEXT(GL_TEXTURE_2D, texture->image, NULL);
    return gl_check("glEGLImageTargetTexStorageEXT", error);
}

void egl_texture_finish(struct egl_texture *texture, const struct egl *egl)
{
    glDeleteTextures(1, &texture->name);
    if (texture->image)
        eglDestroyImage(egl->display, texture->image);
    *texture = (struct egl_texture){0};
}
