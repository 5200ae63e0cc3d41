// Preloaded into KWin 6, which casts only with OpenGL, and has that only with a DRM device. This
// one has no connectors. Its buffers are memfds, which llvmpipe from Mesa 25 on imports as if they
// were dmabufs.
#include <EGL/egl.h>
#include <EGL/eglext.h>
#include <dlfcn.h>
#include <drm_fourcc.h>
#include <fcntl.h>
#include <gbm.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xf86drm.h>
#include <xf86drmMode.h>

#define UNUSED __attribute__((unused))

struct gbm_device {
    int fd;
};

struct gbm_bo {
    int fd;
    uint32_t width, height, stride, format;
};

static char *nodes[DRM_NODE_MAX] = {[DRM_NODE_RENDER] = "/dev/null"};
static drmDevice device = {.nodes = nodes, .available_nodes = 1 << DRM_NODE_RENDER};

// Mesa asks too, and must find none.
static int is_for_kwin(const void *caller)
{
    Dl_info info;
    return dladdr(caller, &info) && strstr(basename(info.dli_fname), "kwin");
}

int drmGetDevices2(UNUSED uint32_t flags, drmDevicePtr devices[], UNUSED int room)
{
    if (!is_for_kwin(__builtin_return_address(0)))
        return 0;
    if (devices)
        devices[0] = &device;
    return 1;
}

int drmGetDeviceFromDevId(UNUSED dev_t id, UNUSED uint32_t flags, drmDevicePtr *found)
{
    *found = &device;
    return 0;
}

void drmFreeDevice(UNUSED drmDevicePtr *freed)
{
}

void drmFreeDevices(UNUSED drmDevicePtr devices[], UNUSED int count)
{
}

int drmIsKMS(UNUSED int fd)
{
    return 1;
}

drmVersionPtr drmGetVersion(UNUSED int fd)
{
    drmVersionPtr version = calloc(1, sizeof *version);
    version->name = strdup("standin");
    return version;
}

drmModeResPtr drmModeGetResources(UNUSED int fd)
{
    return calloc(1, sizeof(drmModeRes));
}

static EGLDisplay get_display(UNUSED EGLenum platform, UNUSED void *native,
                              UNUSED const EGLint *attributes)
{
    void *egl = dlopen("libEGL.so.1", RTLD_NOW);
    PFNEGLGETPLATFORMDISPLAYPROC real = dlsym(egl, "eglGetPlatformDisplay");
    return real(EGL_PLATFORM_SURFACELESS_MESA, NULL, NULL);
}

// libepoxy's functions are pointers.
PFNEGLGETPLATFORMDISPLAYEXTPROC epoxy_eglGetPlatformDisplayEXT = get_display;

struct gbm_device *gbm_create_device(int fd)
{
    struct gbm_device *gbm = malloc(sizeof *gbm);
    gbm->fd = fd;
    return gbm;
}

void gbm_device_destroy(struct gbm_device *gbm)
{
    free(gbm);
}

int gbm_device_get_fd(struct gbm_device *gbm)
{
    return gbm->fd;
}

struct gbm_bo *gbm_bo_create(UNUSED struct gbm_device *gbm, uint32_t width, uint32_t height,
                             uint32_t format, UNUSED uint32_t flags)
{
    struct gbm_bo *bo = malloc(sizeof *bo);
    // llvmpipe draws in tiles of 64 pixels.
    *bo = (struct gbm_bo){memfd_create("buffer", MFD_CLOEXEC), width, height,
                          4 * ((width + 63) & ~63U), format};
    if (ftruncate(bo->fd, (off_t)bo->stride * (height + 64)) < 0)
        abort();
    return bo;
}

struct gbm_bo *gbm_bo_create_with_modifiers(struct gbm_device *gbm, uint32_t width, uint32_t height,
                                            uint32_t format, UNUSED const uint64_t *modifiers,
                                            UNUSED const unsigned count)
{
    return gbm_bo_create(gbm, width, height, format, 0);
}

void gbm_bo_destroy(struct gbm_bo *bo)
{
    close(bo->fd);
    free(bo);
}

#define GETTER(type, name, value)                    \
    type gbm_bo_get_##name(UNUSED struct gbm_bo *bo) \
    {                                                \
        return value;                                \
    }
#define PLANE_GETTER(type, name, value)                                \
    type gbm_bo_get_##name(UNUSED struct gbm_bo *bo, UNUSED int plane) \
    {                                                                  \
        return value;                                                  \
    }

GETTER(uint32_t, width, bo->width)
GETTER(uint32_t, height, bo->height)
GETTER(uint32_t, format, bo->format)
GETTER(uint64_t, modifier, DRM_FORMAT_MOD_LINEAR)
GETTER(int, plane_count, 1)
PLANE_GETTER(int, fd_for_plane, fcntl(bo->fd, F_DUPFD_CLOEXEC, 0))
PLANE_GETTER(uint32_t, offset, 0)
PLANE_GETTER(uint32_t, stride_for_plane, bo->stride)
