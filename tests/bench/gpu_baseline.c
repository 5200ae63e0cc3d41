#include "gpu_baseline.h"

static const char vertex_source[] = "#version 310 es\n"
                                    "out vec2 place;\n"
                                    "void main() {\n"
                                    "    place = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 2.0;\n"
                                    "    gl_Position = vec4(place * 2.0 - 1.0, 0.0, 1.0);\n"
                                    "}\n";

#define FRAGMENT(value)                                     \
    "#version 310 es\n"                                     \
    "precision highp float;\n"                              \
    "uniform sampler2D source;\n"                           \
    "in vec2 place;\n"                                      \
    "out vec2 samples;\n"                                   \
    "void main() {\n"                                       \
    "    vec4 c = vec4(texture(source, place).rgb, 1.0);\n" \
    "    samples = " value ";\n"                            \
    "}\n"

static const char *const fragment_sources[] = {
    FRAGMENT("vec2(dot(c, vec4(0.1826, 0.6142, 0.0620, 0.0627)))"),
    FRAGMENT("vec2(dot(c, vec4(-0.1006, -0.3386, 0.4392, 0.502)),"
             "     dot(c, vec4(0.4392, -0.3989, -0.0403, 0.502)))"),
};

static void attach(GLuint program, GLenum kind, const char *source)
{
    GLuint shader = glCreateShader(kind);
    glShaderSource(shader, 1, &source, NULL);
    glCompileShader(shader);
    glAttachShader(program, shader);
}

static GLuint new_texture(GLenum format, int width, int height)
{
    GLuint texture = 0;
    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexStorage2D(GL_TEXTURE_2D, 1, format, width, height);
    glTexParameteri(GL_TEXTURE_2D, GL_TEXTURE_MIN_FILTER, GL_LINEAR);
    return texture;
}

static bool init_plane(struct baseline *baseline, int plane, struct error *error)
{
    struct slot_format format = baseline->slot.layout.format;
    GLuint program = baseline->programs[plane] = glCreateProgram();
    attach(program, GL_VERTEX_SHADER, vertex_source);
    attach(program, GL_FRAGMENT_SHADER, fragment_sources[plane]);
    glLinkProgram(program);
    glUseProgram(program);

    GLuint texture =
        new_texture(plane ? GL_RG8 : GL_R8, format.width >> plane, format.height >> plane);
    glGenFramebuffers(1, &baseline->framebuffers[plane]);
    glBindFramebuffer(GL_FRAMEBUFFER, baseline->framebuffers[plane]);
    glFramebufferTexture2D(GL_FRAMEBUFFER, GL_COLOR_ATTACHMENT0, GL_TEXTURE_2D, texture, 0);
    return gl_check("the baseline's set-up", error) &&
           CUDA_CALL(error, cuGraphicsGLRegisterImage, &baseline->planes[plane], texture,
                     GL_TEXTURE_2D, CU_GRAPHICS_REGISTER_FLAGS_READ_ONLY);
}

bool baseline_init(struct baseline *baseline, struct cuda *cuda, struct slot_format format,
                   const void *pixels, struct error *error)
{
    *baseline = (struct baseline){cuda, .slot = {SLOT_CUDA, slot_layout_for(format, SLOT_CUDA)}};
    if (!egl_init(&baseline->egl, &(struct route_options){SLOT_CUDA, cuda}, error) ||
        !init_plane(baseline, 0, error) || !init_plane(baseline, 1, error))
        return false;
    new_texture(GL_RGBA8, format.width, format.height);
    glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, format.width, format.height, GL_RGBA, GL_UNSIGNED_BYTE,
                    pixels);
    return gl_check("the baseline's source", error) && cuda_slot_init(&baseline->slot, error);
}

void baseline_finish(struct baseline *baseline)
{
    cuda_slot_finish(&baseline->slot);
    for (int plane = 0; plane < 2; plane++)
        cu.cuGraphicsUnregisterResource(baseline->planes[plane]);
    egl_finish(&baseline->egl);
}

bool baseline_convert(struct baseline *baseline, struct error *error)
{
    const struct slot_layout *layout = &baseline->slot.layout;
    int width = layout->format.width, height = layout->format.height;
    CUstream stream = baseline->cuda->stream;
    for (int plane = 0; plane < 2; plane++) {
        glBindFramebuffer(GL_FRAMEBUFFER, baseline->framebuffers[plane]);
        glViewport(0, 0, width >> plane, height >> plane);
        glUseProgram(baseline->programs[plane]);
        glDrawArrays(GL_TRIANGLES, 0, 3);
    }
    glFlush();
    if (!CUDA_CALL(error, cuGraphicsMapResources, 2, baseline->planes, stream))
        return false;
    for (int plane = 0; plane < 2; plane++) {
        struct cuda_surface from = {0}, to = cuda_slot_surface(&baseline->slot);
        to.device += (size_t)plane * layout->pitch * layout->rows;
        if (!CUDA_CALL(error, cuGraphicsSubResourceGetMappedArray, &from.array,
                       baseline->planes[plane], 0, 0) ||
            !cuda_copy(stream, to, from, (struct rect){0, 0, width, height >> plane}, error))
            return false;
    }
    return CUDA_CALL(error, cuGraphicsUnmapResources, 2, baseline->planes, stream) &&
           cuda_slot_written(baseline->cuda, &baseline->slot, error);
}
