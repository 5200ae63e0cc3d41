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
    BUFFER_MIRROR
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
    GLuint params, mirror, changed_tiles; // buffers
    size_t flags_size;
    GLsync painted;
};

struct egl_set {
    struct slot_set base;
    struct egl_slot slots[SLOT_COUNT];
    GLuint sprite, patch; // buffers
};

static void destroy(struct route *base)
{
    egl_finish(&((struct egl_route *)base)->egl); // takes the program and the buffers with it
    free(base);
}

static GLenum bind_buffer(int binding, GLuint buffer)
{
    GLenum target = binding == BUFFER_PARAMS ? GL_UNIFORM_BUFFER : GL_SHADER_STORAGE_BUFFER;
    glBindBufferBase(target, binding, buffer);
    return target;
}

static bool size_buffer(GLuint *buffer, int binding, size_t size, struct error *error)
{
    if (!*buffer)
        glGenBuffers(1, buffer);
    glBufferData(bind_buffer(binding, *buffer), (GLsizeiptr)size, NULL, GL_DYNAMIC_DRAW);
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
    return size_buffer(&route->params, BUFFER_PARAMS, sizeof(struct paint_params), error);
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

static bool resize_mirror(struct route *base, int width, int height, struct error *error)
{
    struct egl_route *route = (struct egl_route *)base;
    route->flags_size = tile_flags_size(width, height);
    return size_buffer(&route->mirror, BUFFER_MIRROR, (size_t)width * height * PIXEL_BYTES,
                       error) &&
           size_buffer(&route->changed_tiles, BUFFER_PATCH, route->flags_size, error);
}

static void bind_set(const struct egl_set *set, int previous, int target)
{
    bind_buffer(BUFFER_SPRITE, set->sprite);
    bind_buffer(BUFFER_PATCH, set->patch);
    glBindImageTexture(IMAGE_PREVIOUS, set->slots[previous].texture.name, 0, GL_FALSE, 0,
                       GL_READ_ONLY, GL_RGBA8);
    glBindImageTexture(IMAGE_TARGET, set->slots[target].texture.name, 0, GL_FALSE, 0, GL_WRITE_ONLY,
                       GL_RGBA8);
}

static void dispatch(const struct paint_params *params)
{
    glBufferSubData(GL_UNIFORM_BUFFER, 0, sizeof *params, params);
    glDispatchCompute(paint_groups(params, BLOCK_WIDTH), 1, 1);
    glMemoryBarrier(GL_ALL_BARRIER_BITS);
}

// A driver may drop a shader's stores to a dmabuf without a word, as llvmpipe does. So this paints
// one block of bars, which needs no source, in a grey that fresh memory is unlikely to hold.
static bool check_stores(const struct egl_route *route, const struct egl_set *set,
                         struct error *error)
{
    struct paint_params grey = {.areas = {{0, 0, BLOCK_WIDTH, BLOCK_HEIGHT}},
                                .area_count = 1,
                                .task = PAINT_FROM_BUFFER,
                                .depth = 8,
                                .rows = BLOCK_HEIGHT,
                                .luma.offset = 0x5a};
    bind_set(set, 0, 0);
    dispatch(&grey);
    uint32_t word = egl_slot_first_word(&set->slots[0]);
    return gl_check("writing to a dmabuf", error) &&
           (word == 0x5a5a5a5a ||
            fail(error, "%s loses what it writes to a dmabuf", route->egl.name));
}

static bool allocate_set(struct route *base, struct slot_set *slots,
                         const struct slot_layout *layout, size_t patch_size, struct error *error)
{
    struct egl_route *route = (struct egl_route *)base;
    struct egl_set *set = (struct egl_set *)slots;
    for (int i = 0; i < SLOT_COUNT; i++) {
        struct slot *slot = &slots->slots[i];
        *slot = (struct slot){route->options.memory, *layout, .dmabuf = -1};
        if (!egl_slot_init(&set->slots[i], slot, &route->egl, route->options.render_node, error))
            return false;
    }
    return size_buffer(&set->sprite, BUFFER_SPRITE, SPRITE_MAX_SIZE, error) &&
           size_buffer(&set->patch, BUFFER_PATCH, patch_size, error) &&
           (route->options.memory != SLOT_DMABUF || check_stores(route, set, error));
}

static void free_set(struct route *base, struct slot_set *slots)
{
    struct egl_set *set = (struct egl_set *)slots;
    for (int i = 0; i < SLOT_COUNT; i++)
        egl_slot_finish(&set->slots[i], &slots->slots[i], &((struct egl_route *)base)->egl);
    glDeleteBuffers(1, &set->sprite);
    glDeleteBuffers(1, &set->patch);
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

static bool set_sprite(UNUSED struct route *base, struct slot_set *set, const struct sprite *sprite,
                       struct error *error)
{
    glBindBuffer(GL_SHADER_STORAGE_BUFFER, ((struct egl_set *)set)->sprite);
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

static void copy_to_mirror(const struct egl_route *route, const struct pass *pass)
{
    GLenum flags = bind_buffer(BUFFER_PATCH, route->changed_tiles);
    if (pass->changed_tiles)
        glBufferSubData(flags, 0, (GLsizeiptr)route->flags_size, pass->changed_tiles);
    dispatch(&pass->copy);
}

static bool start(struct route *base, const struct pass *pass, struct error *error)
{
    struct egl_route *route = (struct egl_route *)base;
    if (pass->fence >= 0 && !wait_on_gpu(route->egl.display, pass->fence, error))
        return false;

    const struct egl_texture *source = pass->frame ? pass->frame->buffer->import : NULL;
    if (source) // else the last stays bound, or Mesa would compile the shader again
        glBindTexture(GL_TEXTURE_EXTERNAL_OES, source->name);
    if (pass->copy.area_count)
        copy_to_mirror(route, pass);
    for (const struct paint_job *job = pass->jobs; job; job = job->next) {
        bind_set((const struct egl_set *)job->set,
                 job->params.task == PAINT_FROM_SLOT ? job->previous : job->target, job->target);
        dispatch(&job->params);
    }
    route->painted = glFenceSync(GL_SYNC_GPU_COMMANDS_COMPLETE, 0);
    glFlush();
    if (!gl_check("glDispatchCompute", error))
        return false;
    for (const struct paint_job *job = pass->jobs; route->options.cuda && job; job = job->next) {
        if (!egl_slot_copy_to_cuda(&((struct egl_set *)job->set)->slots[job->target],
                                   &job->set->slots[job->target], route->options.cuda, &job->params,
                                   error))
            return false;
    }
    return true;
}

static bool read_buffer(GLenum target, void *to, size_t size, struct error *error)
{
    const void *mapped = glMapBufferRange(target, 0, (GLsizeiptr)size, GL_MAP_READ_BIT);
    if (mapped) {
        memcpy(to, mapped, size);
        glUnmapBuffer(target);
    }
    return gl_check("glMapBufferRange", error);
}

// Through a copy, since a driver may move a buffer that is mapped out of the GPU's memory for good.
static bool read_mirror(struct route *base, void *pixels, size_t size, struct error *error)
{
    GLuint copy;
    glGenBuffers(1, &copy);
    glBindBuffer(GL_COPY_READ_BUFFER, ((struct egl_route *)base)->mirror);
    glBindBuffer(GL_COPY_WRITE_BUFFER, copy);
    glBufferData(GL_COPY_WRITE_BUFFER, (GLsizeiptr)size, NULL, GL_STREAM_READ);
    glCopyBufferSubData(GL_COPY_READ_BUFFER, GL_COPY_WRITE_BUFFER, 0, 0, (GLsizeiptr)size);
    bool is_read = read_buffer(GL_COPY_WRITE_BUFFER, pixels, size, error);
    glDeleteBuffers(1, &copy);
    return is_read;
}

static bool finish(struct route *base, const struct pass *pass, int64_t timeout,
                   struct error *error)
{
    struct egl_route *route = (struct egl_route *)base;
    GLenum outcome = glClientWaitSync(route->painted, 0, timeout);
    glDeleteSync(route->painted);
    if (outcome != GL_ALREADY_SIGNALED && outcome != GL_CONDITION_SATISFIED)
        return fail(error, "glClientWaitSync: %s did not finish the frame", route->egl.name);
    for (const struct paint_job *job = pass->jobs; job; job = job->next) {
        if (route->options.memory == SLOT_HOST &&
            !egl_slot_read_back(&((struct egl_set *)job->set)->slots[job->target],
                                &job->set->slots[job->target], &job->params, error))
            return false;
    }
    return !pass->changed_tiles || read_buffer(bind_buffer(BUFFER_PATCH, route->changed_tiles),
                                               pass->changed_tiles, route->flags_size, error);
}

const struct route_type egl_route = {
    .name = "egl",
    .takes_dmabufs = true,
    .writes = SLOT_CUDA | SLOT_DMABUF | SLOT_HOST,
    .create = create,
    .destroy = destroy,
    .resize_mirror = resize_mirror,
    .read_mirror = read_mirror,
    .set_size = sizeof(struct egl_set),
    .allocate_set = allocate_set,
    .free_set = free_set,
    .import_size = sizeof(struct egl_texture),
    .import = import,
    .forget = forget,
    .set_sprite = set_sprite,
    .start = start,
    .finish = finish,
};
