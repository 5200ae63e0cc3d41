// Route `egl`: dmabufs to slots through OpenGL ES, for drivers and buffers that Vulkan refuses.
#include "route/route.h"

#include <fcntl.h>

#include "base/embed.h"
#include "base/text.h"
#include "route/egl/slots.h"

EMBED(paint_glsl, "paint.gles.comp");

// The shader's bindings.
enum {
    BUFFER_PARAMS,
    BUFFER_SPRITE,
    BUFFER_PATCH,
    BUFFER_COUNT
};
enum {
    IMAGE_PREVIOUS,
    IMAGE_TARGET
};

struct egl_route {
    struct route base;
    struct route_options options;
    struct egl egl;
    GLuint program;
    GLuint buffers[BUFFER_COUNT];
    struct egl_slot slots[SLOT_COUNT];
    GLsync painted;
};

static void destroy(struct route *base)
{
    struct egl_route *route = (struct egl_route *)base;
    for (int i = 0; route->egl.context && i < SLOT_COUNT; i++)
        egl_slot_finish(&route->slots[i], &base->slots[i], &route->egl);
    egl_finish(&route->egl); // takes the program and the buffers with it
    free(route);
}

static bool size_buffer(struct egl_route *route, int binding, size_t size, struct error *error)
{
    GLenum target = binding == BUFFER_PARAMS ? GL_UNIFORM_BUFFER : GL_SHADER_STORAGE_BUFFER;
    glBindBufferBase(target, binding, route->buffers[binding]);
    glBufferData(target, (GLsizeiptr)size, NULL, GL_DYNAMIC_DRAW);
    return gl_check("glBufferData", error);
}

static bool create_program(struct egl_route *route, struct error *error)
{
    const char *source = paint_glsl;
    GLint linked = GL_FALSE;
    route->program = glCreateShaderProgramv(GL_COMPUTE_SHADER, 1, &source);
    glGetProgramiv(route->program, GL_LINK_STATUS, &linked);
    if (!linked) {
        char log[400] = "";
        glGetProgramInfoLog(route->program, sizeof log, NULL, log);
        return fail(error, "%s cannot compile the shader: %s", route->egl.name, log);
    }
    glUseProgram(route->program);
    glGenBuffers(BUFFER_COUNT, route->buffers);
    return size_buffer(route, BUFFER_PARAMS, sizeof(struct paint_params), error) &&
           size_buffer(route, BUFFER_SPRITE, SPRITE_MAX_SIZE, error);
}

static struct route *create(const struct route_options *options, struct error *error)
{
    struct egl_route *route = NEW(struct egl_route);
    route->options = *options;
    if (!egl_init(&route->egl, options, error) ||
        (options->cuda && !cuda_move_behind(options->cuda, error)) ||
        !create_program(route, error)) {
        destroy(&route->base);
        return NULL;
    }
    egl_list_dmabuf_kinds(&route->egl, &route->base.accepts);
    route->base.render_node = route->egl.render_node;
    route->base.waits_for_fences = route->egl.imports_sync_files;
    TEXT_COPY(route->base.device, route->egl.name);
    return &route->base;
}

static void dispatch(const struct paint_params *params, const struct egl_slot *previous,
                     const struct egl_slot *target)
{
    glBindImageTexture(IMAGE_PREVIOUS, previous->texture.name, 0, GL_FALSE, 0, GL_READ_ONLY,
                       GL_RGBA8);
    glBindImageTexture(IMAGE_TARGET, target->texture.name, 0, GL_FALSE, 0, GL_WRITE_ONLY, GL_RGBA8);
    glBufferSubData(GL_UNIFORM_BUFFER, 0, sizeof *params, params);
    glDispatchCompute(paint_groups(params, BLOCK_WIDTH), 1, 1);
    glMemoryBarrier(GL_ALL_BARRIER_BITS);
}

// A driver may drop a shader's stores to a dmabuf without a word, as llvmpipe does. So this paints
// one block of bars, which needs no source, in a grey that fresh memory is unlikely to hold.
static bool check_stores(const struct egl_route *route, struct error *error)
{
    struct paint_params grey = {.areas = {{0, 0, BLOCK_WIDTH, BLOCK_HEIGHT}},
                                .area_count = 1,
                                .from_source = true,
                                .depth = 8,
                                .rows = BLOCK_HEIGHT,
                                .luma.offset = 0x5a};
    dispatch(&grey, &route->slots[0], &route->slots[0]);
    uint32_t word = egl_slot_first_word(&route->slots[0]);
    return gl_check("writing to a dmabuf", error) &&
           (word == 0x5a5a5a5a ||
            fail(error, "%s loses what it writes to a dmabuf", route->egl.name));
}

static bool allocate_slots(struct route *base, const struct slot_layout *layout, size_t patch_size,
                           struct error *error)
{
    struct egl_route *route = (struct egl_route *)base;
    for (int i = 0; i < SLOT_COUNT; i++) {
        struct slot *slot = &base->slots[i];
        egl_slot_finish(&route->slots[i], slot, &route->egl);
        *slot = (struct slot){route->options.memory, *layout, .dmabuf = -1};
        if (!egl_slot_init(&route->slots[i], slot, &route->egl, route->options.render_node, error))
            return false;
    }
    return size_buffer(route, BUFFER_PATCH, patch_size, error) &&
           (route->options.memory != SLOT_DMABUF || check_stores(route, error));
}

static void forget(struct route *base, void *import)
{
    egl_texture_finish(import, &((struct egl_route *)base)->egl);
}

static bool import(struct route *base, void *texture, const struct buffer *buffer,
                   struct error *error)
{
    return egl_texture_import_source(texture, &((struct egl_route *)base)->egl, buffer, error);
}

static bool set_sprite(struct route *base, const struct sprite *sprite, struct error *error)
{
    glBindBuffer(GL_SHADER_STORAGE_BUFFER, ((struct egl_route *)base)->buffers[BUFFER_SPRITE]);
    glBufferSubData(GL_SHADER_STORAGE_BUFFER, 0, (GLsizeiptr)sprite_size(sprite), sprite->pixels);
    return gl_check("glBufferSubData", error);
}

static bool wait_on_gpu(EGLDisplay display, int sync_file, struct error *error)
{
    int copy = fcntl(sync_file, F_DUPFD_CLOEXEC, 0);
    EGLAttrib attributes[] = {EGL_SYNC_NATIVE_FENCE_FD_ANDROID, copy, EGL_NONE};
    EGLSync sync =
        copy < 0 ? NULL : eglCreateSync(display, EGL_SYNC_NATIVE_FENCE_ANDROID, attributes);
    if (!sync) {
        close_fd(&copy); // only a successful import takes it
        return egl_failed("eglCreateSync", error);
    }
    bool waiting = eglWaitSync(display, sync, 0) || egl_failed("eglWaitSync", error);
    eglDestroySync(display, sync);
    return waiting;
}

static bool paint(struct route *base, const struct paint_job *job, struct error *error)
{
    struct egl_route *route = (struct egl_route *)base;
    if (job->fence >= 0 && !wait_on_gpu(route->egl.display, job->fence, error))
        return false;

    const struct egl_texture *source = job->frame ? job->frame->buffer->import : NULL;
    struct egl_slot *target = &route->slots[job->target];
    if (source) // else the last stays bound, or Mesa would compile the shader again
        glBindTexture(GL_TEXTURE_EXTERNAL_OES, source->name);
    dispatch(&job->params, &route->slots[source ? job->target : job->previous], target);
    route->painted = glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0);
    glFlush();
    if (!gl_check("glDispatchCompute", error))
        return false;
    return !route->options.cuda || egl_slot_copy_to_cuda(target, &base->slots[job->target],
                                                         route->options.cuda, &job->params, error);
}

static bool finish(struct route *base, const struct paint_job *job, int64_t timeout,
                   struct error *error)
{
    struct egl_route *route = (struct egl_route *)base;
    GLenum outcome = glClientWaitSync(route->painted, 0, timeout);
    glDeleteSync(route->painted);
    if (outcome != GL_ALREADY_SIGNALED && outcome != GL_CONDITION_SATISFIED)
        return fail(error, "glClientWaitSync: %s did not finish the frame", route->egl.name);
    return route->options.memory != SLOT_HOST ||
           egl_slot_read_back(&route->slots[job->target], &base->slots[job->target], &job->params,
                              error);
}

const struct route_type egl_route = {
    .name = "egl",
    .takes_dmabufs = true,
    .writes = SLOT_CUDA | SLOT_DMABUF | SLOT_HOST,
    .create = create,
    .destroy = destroy,
    .allocate = allocate_slots,
    .import_size = sizeof(struct egl_texture),
    .import = import,
    .forget = forget,
    .set_sprite = set_sprite,
    .paint = paint,
    .finish = finish,
};
