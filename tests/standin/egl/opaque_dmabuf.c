// For LD_PRELOAD: lets route `direct` run on an NVIDIA machine without dmabufs. EGL takes an opaque
// descriptor for one, and CUDA's registration of that image maps the descriptor's memory as a tiled
// array. So kernels read the producer's real image, in place. GL cannot use such an image.
//
// CUDA chooses the tiling itself, so only the modifier that it chooses is offered.
// STANDIN_FAIL (strict.h) takes eglCreateImage and cuGraphicsEGLRegisterImage. From
// registration number STANDIN_EGL_MISREAD on, the tiling is wrong.
#include "../strict.h"

#include <dlfcn.h>
#include <drm_fourcc.h>
#include <fcntl.h>
#include <ffnvcodec/dynlink_cuda.h>
#include <stdint.h>
#include <string.h>
#include <unistd.h>

#define EGL_NO_X11
#include <EGL/egl.h>
#include <EGL/eglext.h>

#define MODIFIER DRM_FORMAT_MOD_NVIDIA_BLOCK_LINEAR_2D(0, 1, 2, 0x06, 4)
#define IMAGE "image"
#define RESOURCE "resource"

enum {
    BLOCK_HEIGHT = 128, // of that modifier
    DEDICATED = 1,
    SURFACE_ACCESS = 2
};

struct image {
    int fd;
    unsigned width, height, pitch;
};

struct resource {
    const struct image *image;
    CUexternalMemory memory;
    CUmipmappedArray levels;
    CUarray array;
};

struct egl_frame {
    CUarray planes[3];
    unsigned width, height, depth, pitch, plane_count, channels, type, colour_format, format;
};

typedef void *look_up(void *, const char *);

static look_up *real_dlsym(void)
{
    return (look_up *)dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
}

static void *libcuda;
#define EGL(name) ((__typeof__(&(name)))real_dlsym()(RTLD_NEXT, #name))
#define CUDA(name) ((t##name *)real_dlsym()(libcuda, #name))

static bool is_ours(const char *kind, const void *handle)
{
    const void *each = handle_next(kind, NULL);
    while (each && each != handle)
        each = handle_next(kind, each);
    return each != NULL;
}

static EGLAttrib value_of(const EGLAttrib *list, EGLAttrib key)
{
    for (; *list != EGL_NONE; list += 2) {
        if (*list == key)
            return list[1];
    }
    strict_violation("attribute %#lx is missing", (long)key);
}

EXPORT EGLImage eglCreateImage(EGLDisplay display, EGLContext context, EGLenum target,
                               EGLClientBuffer buffer, const EGLAttrib *list)
{
    if (target != EGL_LINUX_DMA_BUF_EXT)
        return EGL(eglCreateImage)(display, context, target, buffer, list);
    STRICT_CALL();
    REQUIRE(context == EGL_NO_CONTEXT && !buffer, "a dmabuf takes no context or client buffer");
    uint64_t modifier = (uint64_t)value_of(list, EGL_DMA_BUF_PLANE0_MODIFIER_HI_EXT) << 32 |
                        (uint32_t)value_of(list, EGL_DMA_BUF_PLANE0_MODIFIER_LO_EXT);
    REQUIRE(modifier == MODIFIER, "modifier %#llx was not offered", (unsigned long long)modifier);
    if (fault)
        return EGL_NO_IMAGE;
    struct image *image = handle_create(IMAGE, sizeof *image, NULL);
    *image = (struct image){
        .fd = fcntl((int)value_of(list, EGL_DMA_BUF_PLANE0_FD_EXT), F_DUPFD_CLOEXEC, 0),
        .width = value_of(list, EGL_WIDTH),
        .height = value_of(list, EGL_HEIGHT),
        .pitch = value_of(list, EGL_DMA_BUF_PLANE0_PITCH_EXT),
    };
    REQUIRE(image->fd >= 0, "the descriptor is not open");
    return image;
}

EXPORT EGLBoolean eglDestroyImage(EGLDisplay display, EGLImage image)
{
    STRICT_CALL();
    if (!is_ours(IMAGE, image))
        return EGL(eglDestroyImage)(display, image);
    close(((struct image *)image)->fd);
    handle_destroy(image);
    return EGL_TRUE;
}

static EGLBoolean query_modifiers(EGLDisplay display, EGLint format, EGLint room,
                                  EGLuint64KHR *modifiers, EGLBoolean *external, EGLint *count)
{
    (void)display, (void)format;
    if (room)
        *modifiers = MODIFIER;
    if (room && external)
        *external = EGL_FALSE;
    *count = 1;
    return EGL_TRUE;
}

EXPORT __eglMustCastToProperFunctionPointerType eglGetProcAddress(const char *name)
{
    if (strcmp(name, "eglQueryDmaBufModifiersEXT") == 0)
        return (__eglMustCastToProperFunctionPointerType)query_modifiers;
    return EGL(eglGetProcAddress)(name);
}

static CUresult map(struct resource *resource, unsigned width)
{
    const struct image *image = resource->image;
    unsigned block = BLOCK_HEIGHT;
    while (block / 2 >= image->height) // as the GPU does for a small image
        block /= 2;
    unsigned rows = (image->height + block - 1) & -block;
    CUDA_EXTERNAL_MEMORY_HANDLE_DESC memory = {.type = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
                                               .handle.fd = fcntl(image->fd, F_DUPFD_CLOEXEC, 0),
                                               .size = (uint64_t)image->pitch * rows,
                                               .flags = DEDICATED};
    CUDA_EXTERNAL_MEMORY_MIPMAPPED_ARRAY_DESC array = {
        .arrayDesc = {.Width = width,
                      .Height = rows,
                      .Format = CU_AD_FORMAT_UNSIGNED_INT8,
                      .NumChannels = 4,
                      .Flags = SURFACE_ACCESS},
        .numLevels = 1,
    };
    CUresult result = CUDA(cuImportExternalMemory)(&resource->memory, &memory);
    REQUIRE(!result, "cuImportExternalMemory of %llu bytes for %ux%u: %d", memory.size, width, rows,
            result);
    result =
        CUDA(cuExternalMemoryGetMappedMipmappedArray)(&resource->levels, resource->memory, &array);
    REQUIRE(!result, "no array of %ux%u fits the memory: %d", width, rows, result);
    return CUDA(cuMipmappedArrayGetLevel)(&resource->array, resource->levels, 0);
}

static CUresult cuGraphicsEGLRegisterImage(struct resource **registered, const struct image *image,
                                           unsigned flags)
{
    STRICT_CALL();
    static long calls;
    handle_check(IMAGE, image, NULL);
    REQUIRE(flags <= CU_GRAPHICS_REGISTER_FLAGS_READ_ONLY, "the image is only to be read");
    if (fault)
        return fault;
    long misread_from = strict_setting("STANDIN_EGL_MISREAD", 0);
    bool misread = ++calls >= misread_from && misread_from;
    struct resource *resource = *registered = handle_create(RESOURCE, sizeof *resource, image);
    resource->image = image;
    return map(resource, misread ? image->width / 2 : image->width);
}

static CUresult cuGraphicsResourceGetMappedEglFrame(struct egl_frame *frame,
                                                    const struct resource *resource, unsigned index,
                                                    unsigned level)
{
    STRICT_CALL();
    REQUIRE(is_ours(RESOURCE, resource) && !index && !level, "there is no such image");
    *frame = (struct egl_frame){.planes = {resource->array},
                                .width = resource->image->width,
                                .height = resource->image->height,
                                .plane_count = 1,
                                .channels = 4};
    return fault;
}

static CUresult cuGraphicsUnregisterResource(void *registered)
{
    STRICT_CALL();
    if (!is_ours(RESOURCE, registered))
        return CUDA(cuGraphicsUnregisterResource)(registered);
    struct resource *resource = registered;
    CUDA(cuMipmappedArrayDestroy)(resource->levels);
    CUDA(cuDestroyExternalMemory)(resource->memory);
    handle_destroy(resource);
    return CUDA_SUCCESS;
}

#define OFFER(call)                 \
    if (strcmp(name, #call) == 0) { \
        libcuda = library;          \
        return (void *)(call);      \
    }

// Optimised, it ends in a jump, so that RTLD_NEXT still counts from the real caller.
EXPORT void *dlsym(void *restrict library, const char *restrict name)
{
    OFFER(cuGraphicsEGLRegisterImage)
    OFFER(cuGraphicsResourceGetMappedEglFrame)
    OFFER(cuGraphicsUnregisterResource)
    return real_dlsym()(library, name);
}
