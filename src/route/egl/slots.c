#include "route/egl/slots.h"

#include "route/egl/linear.h"

static bool init_dmabuf(struct slot *slot, struct buffer *words, const char *render_node,
                        struct error *error)
{
    if (!linear_dmabuf_create(render_node, words, NULL, error))
        return false;
    slot->dmabuf = words->planes[0].fd;
    slot->layout.pitch = (int)words->planes[0].stride;
    slot->dmabuf_size = layout_size(&slot->layout);
    return true;
}

static bool init_framebuffer(struct egl_slot *gl, struct error *error)
{
    glGenFramebuffers(1, &gl->framebuffer);
    glBindFramebuffer(GL_READ_FRAMEBUFFER, gl->framebuffer);
    glFramebufferTexture2D(GL_READ_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D,
                           gl->texture.name, 0);
    return gl_check("glFramebufferTexture2D", error);
}

bool egl_slot_init(struct egl_slot *gl, struct slot *slot, const struct egl *egl,
                   const char *render_node, struct error *error)
{
    struct buffer words = {.format = PIXEL_RGBA,
                           .width = slot->layout.pitch / PIXEL_BYTES,
                           .height = layout_total_rows(&slot->layout)};
    if ((slot->memory == SLOT_DMABUF && !init_dmabuf(slot, &words, render_node, error)) ||
        !egl_texture_init_target(&gl->texture, egl, &words, error))
        return false;
    if (slot->memory == SLOT_CUDA)
        return CUDA_CALL(error, cuGraphicsGLRegisterImage, &gl->registered, gl->texture.name,
                         GL_TEXTURE_2D, CU_GRAPHICS_REGISTER_FLAGS_READ_ONLY) &&
               cuda_slot_init(slot, error);
    struct slot_layout layout = slot->layout;
    return init_framebuffer(gl, error) &&
           (slot->memory == SLOT_DMABUF || host_slot_init(slot, &layout) ||
            fail(error, "out of memory for the pictures"));
}

void egl_slot_finish(struct egl_slot *gl, struct slot *slot, const struct egl *egl)
{
    cuda_slot_finish(slot);
    if (gl->registered)
        cu.cuGraphicsUnregisterResource(gl->registered);
    if (slot->memory == SLOT_DMABUF)
        close_fd(&slot->dmabuf);
    free(slot->host);
    glDeleteFramebuffers(1, &gl->framebuffer);
    egl_texture_finish(&gl->texture, egl);
    *gl = (struct egl_slot){0};
    *slot = (struct slot){0};
}

bool egl_slot_copy_to_cuda(struct egl_slot *gl, const struct slot *slot, const struct cuda *cuda,
                           const struct paint_params *params, struct error *error)
{
    if (!CUDA_CALL(error, cuGraphicsMapResources, 1, &gl->registered, cuda->stream))
        return false;
    struct cuda_surface texture = {0};
    bool copied = CUDA_CALL(error, cuGraphicsSubResourceGetMappedArray, &texture.array,
                            gl->registered, 0, 0) &&
                  cuda_copy_areas(cuda->stream, cuda_slot_surface(slot), texture, &slot->layout,
                                  params->areas, params->area_count, error) &&
                  cuda_slot_written(cuda, slot, error);
    return CUDA_CALL(error, cuGraphicsUnmapResources, 1, &gl->registered, cuda->stream) && copied;
}

bool egl_slot_read_back(const struct egl_slot *gl, const struct slot *slot,
                        const struct paint_params *params, struct error *error)
{
    const struct slot_layout *layout = &slot->layout;
    glBindFramebuffer(GL_READ_FRAMEBUFFER, gl->framebuffer);
    glPixelStorei(GL_PACK_ROW_LENGTH, layout->pitch / PIXEL_BYTES);
    for (int i = 0; i < params->area_count; i++) {
        for (int plane = 0; plane < layout_planes(layout); plane++) {
            struct rect bytes = layout_plane_bytes(layout, plane, params->areas[i]);
            glReadPixels(bytes.x / PIXEL_BYTES, bytes.y, bytes.width / PIXEL_BYTES, bytes.height,
                         GL_RGBA, GL_UNSIGNED_BYTE,
                         slot->host + (size_t)bytes.y * layout->pitch + bytes.x);
        }
    }
    return gl_check("glReadPixels", error);
}

uint32_t egl_slot_first_word(const struct egl_slot *gl)
{
    uint32_t word = 0;
    glBindFramebuffer(GL_READ_FRAMEBUFFER, gl->framebuffer);
    glReadPixels(0, 0, 1, 1, GL_RGBA, GL_UNSIGNED_BYTE, &word);
    return word;
}
