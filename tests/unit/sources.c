#include "sources.h"

#include <drm_fourcc.h>
#include <fcntl.h>
#include <linux/udmabuf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "route/egl/context.h"
#include "route/egl/linear.h"
#include "unit.h"

static const struct source *texture_source; // the one that eglCreateImage is about to be given

bool source_kind_for(const struct route_type *route, enum source_kind *kind)
{
    const char *choice = getenv("TEST_DMABUFS");
    if (!route->takes_dmabufs)
        *kind = SOURCE_SHARED;
    else if (choice && strcmp(choice, "nvidia") == 0)
        *kind = route == &egl_route ? SOURCE_TEXTURE : SOURCE_TILED;
    else
        *kind = choice ? SOURCE_MEMFD : SOURCE_UDMABUF;
    return *kind != SOURCE_UDMABUF || access("/dev/udmabuf", R_OK | W_OK) == 0;
}

static void init_tiled(struct source *source)
{
    static const VkFormat formats[] = {
#define X(name, drm, vulkan, ...) VK_FORMAT_##vulkan,
        PIXEL_FORMATS(X)
#undef X
    };
    static struct tiled_device *device;
    if (!device)
        device = tiled_device_create();
    struct buffer *buffer = &source->buffer;
    uint64_t modifiers[64];
    assert_true(tiled_device_modifiers(device, formats[buffer->format], modifiers, 64));
    buffer->modifier = modifiers[0];
    tiled_image_init(&source->tiled, device, formats[buffer->format], buffer->width, buffer->height,
                     buffer->modifier);
    buffer->planes[0] =
        (struct dmabuf_plane){source->tiled.fd, source->tiled.offset, source->tiled.stride};
    source->pixels = source->tiled.canvas;
    source->stride = buffer->width * PIXEL_BYTES;
}

static int make_udmabuf(int memfd, size_t size)
{
    CLEANUP(close_fd) int device = open("/dev/udmabuf", O_RDWR | O_CLOEXEC);
    assert_int_equal(fcntl(memfd, F_ADD_SEALS, F_SEAL_SHRINK), 0);
    int fd = ioctl(device, UDMABUF_CREATE,
                   &(struct udmabuf_create){memfd, UDMABUF_FLAGS_CLOEXEC, 0, size});
    assert_true(fd >= 0);
    close(memfd);
    return fd;
}

void source_init(struct source *source, enum source_kind kind, enum pixel_format format, int width,
                 int height, uint64_t *seed)
{
    *source = (struct source){kind,
                              {format, width, height, .plane_count = kind != SOURCE_SHARED,
                               .modifier = DRM_FORMAT_MOD_LINEAR}};
    if (kind == SOURCE_TILED) {
        init_tiled(source);
        return;
    }
    int step = kind == SOURCE_SHARED ? 1 : 256, offset = step * random_int(seed, 0, 40);
    source->stride = align_up(width * PIXEL_BYTES, step) + step * random_int(seed, 0, 9);
    // Drivers ask for whole tiles of a dmabuf's rows.
    source->size =
        align_up(offset + source->stride * (step > 1 ? align_up(height, 64) : height), 4096);
    int fd = memfd_create("source", MFD_ALLOW_SEALING | MFD_CLOEXEC);
    assert_int_equal(ftruncate(fd, (off_t)source->size), 0);
    source->mapping = mmap(NULL, source->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    assert_true(source->mapping != MAP_FAILED);
    memset(source->mapping, 0xa5, source->size);
    source->pixels = source->mapping + offset;
    source->buffer.planes[0] = (struct dmabuf_plane){
        kind == SOURCE_UDMABUF ? make_udmabuf(fd, source->size) : fd, offset, source->stride};
    if (kind == SOURCE_SHARED && random_int(seed, 0, 1)) {
        source->buffer.mapping = source->mapping;
        source->buffer.mapping_size = source->size;
    }
}

void source_finish(struct source *source)
{
    if (source->kind == SOURCE_TILED) {
        tiled_image_finish(&source->tiled);
        return;
    }
    munmap(source->mapping, source->size);
    close(source->buffer.planes[0].fd);
}

bool source_flush(struct source *source)
{
    if (source->kind == SOURCE_TILED)
        tiled_image_upload(&source->tiled,
                           &(struct area){0, 0, source->buffer.width, source->buffer.height}, 1);
    texture_source = source->kind == SOURCE_TEXTURE ? source : NULL;
    return texture_source != NULL;
}

static GLuint copy_to_texture(const struct source *source)
{
    const struct pixel_format_info *format = &pixel_formats[source->buffer.format];
    int width = source->buffer.width, height = source->buffer.height, bits = format->bits;
    uint32_t *rgba = allocate(sizeof *rgba * width * height), top = (1 << bits) - 1;
    for (int i = 0; i < width * height; i++) {
        uint32_t word;
        memcpy(&word, source->pixels + i / width * source->stride + i % width * 4, 4);
        rgba[i] = (word >> format->red_shift & top) | (word >> format->green_shift & top) << bits |
                  (word >> format->blue_shift & top) << 2 * bits;
    }
    GLuint texture = 0;
    glGenTextures(1, &texture);
    glBindTexture(GL_TEXTURE_2D, texture);
    glTexStorage2D(GL_TEXTURE_2D, 1, bits == 8 ? GL_RGBA8 : GL_RGB10_A2, width, height);
    glTexSubImage2D(GL_TEXTURE_2D, 0, 0, 0, width, height, GL_RGBA,
                    bits == 8 ? GL_UNSIGNED_BYTE : GL_UNSIGNED_INT_2_10_10_10_REV, rgba);
    free(rgba);
    return texture;
}

// The linker's --wrap puts this in the place of the real one.
typedef EGLImage create_image(EGLDisplay, EGLContext, EGLenum, EGLClientBuffer, const EGLAttrib *);
create_image __real_eglCreateImage, __wrap_eglCreateImage;

EGLImage __wrap_eglCreateImage(EGLDisplay display, EGLContext context, EGLenum target,
                               EGLClientBuffer buffer, const EGLAttrib *attributes)
{
    if (!texture_source)
        return __real_eglCreateImage(display, context, target, buffer, attributes);
    GLuint texture = copy_to_texture(texture_source);
    EGLImage image = __real_eglCreateImage(display, eglGetCurrentContext(), EGL_GL_TEXTURE_2D,
                                           (EGLClientBuffer)(uintptr_t)texture,
                                           (EGLAttrib[]){EGL_IMAGE_PRESERVED, EGL_TRUE, EGL_NONE});
    glDeleteTextures(1, &texture);
    return image;
}

// Mesa's software drivers take a memfd for a dmabuf, which GBM could not make without a GPU.
__typeof__(linear_dmabuf_create) __real_linear_dmabuf_create, __wrap_linear_dmabuf_create;

bool __wrap_linear_dmabuf_create(const char *render_node, struct buffer *buffer, const void *pixels,
                                 struct error *error)
{
    if (strcmp(render_node, MEMFD_NODE) != 0)
        return __real_linear_dmabuf_create(render_node, buffer, pixels, error);
    int fd = memfd_create("slot", MFD_CLOEXEC), stride = buffer->width * PIXEL_BYTES;
    assert_int_equal(ftruncate(fd, (off_t)stride * align_up(buffer->height, 64)), 0);
    buffer->modifier = DRM_FORMAT_MOD_LINEAR;
    buffer->plane_count = 1;
    buffer->planes[0] = (struct dmabuf_plane){fd, 0, stride};
    return true;
}
