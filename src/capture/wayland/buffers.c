#include "capture/wayland/buffers.h"

#include <drm_fourcc.h>
#include <errno.h>
#include <fcntl.h>
#include <gbm.h>
#include <linux-dmabuf-unstable-v1-protocol.h>
#include <sys/mman.h>
#include <xf86drm.h>

// wl_shm has numbers of its own for two of DRM's formats.
static uint32_t shm_format_of(enum pixel_format format)
{
    uint32_t drm = pixel_formats[format].drm;
    return drm == DRM_FORMAT_ARGB8888   ? WL_SHM_FORMAT_ARGB8888
           : drm == DRM_FORMAT_XRGB8888 ? WL_SHM_FORMAT_XRGB8888
                                        : drm;
}

void offer_add_memory(struct buffer_offer *offer, uint32_t shm_format)
{
    for (int format = 0; format < PIXEL_FORMAT_COUNT; format++)
        offer->in_memory[format] |= shm_format_of(format) == shm_format;
}

void offer_add_dmabuf(struct buffer_offer *offer, uint32_t drm_format, uint64_t modifier)
{
    for (int format = 0; format < PIXEL_FORMAT_COUNT; format++) {
        if (pixel_formats[format].drm == drm_format)
            modifiers_add(&offer->dmabufs.formats[format], modifier);
    }
}

static struct shared_buffer *create(const struct buffer_offer *offer, enum pixel_format format)
{
    struct shared_buffer *shared = NEW(struct shared_buffer);
    shared->buffer =
        (struct buffer){.format = format, .width = offer->width, .height = offer->height};
    return shared;
}

struct shared_buffer *shared_buffer_in_memory(struct wl_shm *shm, const struct buffer_offer *offer,
                                              enum pixel_format format, struct error *error)
{
    int row = offer->width * PIXEL_BYTES, stride = offer->stride ? offer->stride : row;
    if (stride < row || stride > 2 * PICTURE_MAX * PIXEL_BYTES) {
        error_set(error, "the compositor wants rows of %d bytes for %d pixels", stride,
                  offer->width);
        return NULL;
    }
    int size = align_up(stride * offer->height, (int)sysconf(_SC_PAGESIZE));
    CLEANUP(close_fd) int fd = memfd_create("punktd-capture", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *mapping = MAP_FAILED;
    if (fd >= 0 && ftruncate(fd, size) == 0 && fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK) == 0)
        mapping = mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (mapping == MAP_FAILED) {
        error_set(error, "cannot make shared memory for the pictures: %s", strerror(errno));
        return NULL;
    }
    struct shared_buffer *shared = create(offer, format);
    shared->stride = stride;
    shared->buffer.mapping = mapping;
    shared->buffer.mapping_size = size;

    // niri ends the connection unless the pool is just as large as the picture.
    struct wl_shm_pool *pool = wl_shm_create_pool(shm, fd, stride * offer->height);
    shared->proxy = wl_shm_pool_create_buffer(pool, 0, offer->width, offer->height, stride,
                                              shm_format_of(format));
    wl_shm_pool_destroy(pool);
    return shared;
}

// The compositor may name either node of its GPU, and the render node needs no rights to the
// screen.
static int open_device(dev_t number)
{
    drmDevice *device = NULL;
    int result = drmGetDeviceFromDevId(number, 0, &device);
    if (result < 0) {
        errno = -result;
        return -1;
    }
    int node = device->available_nodes & 1 << DRM_NODE_RENDER ? DRM_NODE_RENDER : DRM_NODE_PRIMARY;
    int fd = open(device->nodes[node], O_RDWR | O_CLOEXEC);
    drmFreeDevice(&device);
    return fd;
}

// A driver that knows nothing of modifiers refuses them or ignores them. It can only be asked for
// its own layout or a linear one.
static struct gbm_bo *allocate_bo(struct gbm_device *gbm, const struct modifiers *modifiers,
                                  struct buffer *buffer)
{
    uint32_t format = pixel_formats[buffer->format].drm, use = GBM_BO_USE_RENDERING;
    struct modifiers named = {0};
    for (int i = 0; i < modifiers->count; i++) {
        if (modifiers->values[i] != DRM_FORMAT_MOD_INVALID)
            modifiers_add(&named, modifiers->values[i]);
    }
    struct gbm_bo *bo = named.count
                            ? gbm_bo_create_with_modifiers2(gbm, buffer->width, buffer->height,
                                                            format, named.values, named.count, use)
                            : NULL;
    if (bo && modifiers_contain(&named, gbm_bo_get_modifier(bo))) {
        buffer->modifier = gbm_bo_get_modifier(bo);
        return bo;
    }
    if (bo)
        gbm_bo_destroy(bo);
    bool is_linear = modifiers_contain(modifiers, DRM_FORMAT_MOD_LINEAR);
    buffer->modifier = is_linear ? DRM_FORMAT_MOD_LINEAR : DRM_FORMAT_MOD_INVALID;
    if (!modifiers_contain(modifiers, buffer->modifier))
        return NULL;
    return gbm_bo_create(gbm, buffer->width, buffer->height, format,
                         is_linear ? use | GBM_BO_USE_LINEAR : use);
}

static bool export_planes(struct gbm_bo *bo, struct buffer *buffer)
{
    for (int i = 0; i < gbm_bo_get_plane_count(bo); i++) {
        int fd = i < DMABUF_PLANES ? gbm_bo_get_fd_for_plane(bo, i) : -1;
        if (fd < 0)
            return false;
        buffer->planes[buffer->plane_count++] =
            (struct dmabuf_plane){fd, gbm_bo_get_offset(bo, i), gbm_bo_get_stride_for_plane(bo, i)};
    }
    return buffer->plane_count > 0;
}

// The descriptors keep the memory.
static bool allocate_dmabuf(dev_t device, const struct modifiers *modifiers, struct buffer *buffer,
                            struct error *error)
{
    CLEANUP(close_fd) int fd = open_device(device);
    if (fd < 0)
        return fail(error, "cannot open the compositor's GPU in /dev/dri: %s", strerror(errno));
    struct gbm_device *gbm = gbm_create_device(fd);
    if (!gbm)
        return fail(error, "GBM has no driver for the compositor's GPU");
    struct gbm_bo *bo = allocate_bo(gbm, modifiers, buffer);
    bool is_made = (bo && export_planes(bo, buffer)) ||
                   fail(error, "GBM cannot make a dmabuf of %s: %s",
                        pixel_formats[buffer->format].name, strerror(errno));
    if (bo)
        gbm_bo_destroy(bo);
    gbm_device_destroy(gbm);
    return is_made;
}

static void on_created(void *data, struct zwp_linux_buffer_params_v1 *params,
                       struct wl_buffer *proxy)
{
    struct shared_buffer *shared = data;
    zwp_linux_buffer_params_v1_destroy(params);
    shared->params = NULL;
    shared->proxy = proxy;
    shared->answered(shared->data);
}

static void on_refused(void *data, struct zwp_linux_buffer_params_v1 *params)
{
    on_created(data, params, NULL);
}

struct shared_buffer *
shared_buffer_on_gpu(struct wayland_display *display, const struct buffer_offer *offer,
                     enum pixel_format format, const struct modifiers *modifiers,
                     void (*answered)(void *data), void *data, struct error *error)
{
    static const struct zwp_linux_buffer_params_v1_listener listener = {on_created, on_refused};
    struct shared_buffer *shared = create(offer, format);
    const struct buffer *buffer = &shared->buffer;
    if (!allocate_dmabuf(offer->device, modifiers, &shared->buffer, error)) {
        shared_buffer_destroy(shared);
        return NULL;
    }
    struct zwp_linux_dmabuf_v1 *dmabufs = wayland_bind(display, &zwp_linux_dmabuf_v1_interface, 4);
    shared->answered = answered;
    shared->data = data;
    shared->params = zwp_linux_dmabuf_v1_create_params(dmabufs);
    zwp_linux_buffer_params_v1_add_listener(shared->params, &listener, shared);
    for (int i = 0; i < buffer->plane_count; i++) {
        const struct dmabuf_plane *plane = &buffer->planes[i];
        zwp_linux_buffer_params_v1_add(shared->params, plane->fd, i, plane->offset, plane->stride,
                                       buffer->modifier >> 32, (uint32_t)buffer->modifier);
    }
    // With create_immed, a refusal would end the connection.
    zwp_linux_buffer_params_v1_create(shared->params, buffer->width, buffer->height,
                                      pixel_formats[format].drm, 0);
    zwp_linux_dmabuf_v1_destroy(dmabufs);
    return shared;
}

void shared_buffer_destroy(struct shared_buffer *shared)
{
    if (shared->params)
        zwp_linux_buffer_params_v1_destroy(shared->params);
    if (shared->proxy)
        wl_buffer_destroy(shared->proxy);
    if (shared->buffer.mapping)
        munmap(shared->buffer.mapping, shared->buffer.mapping_size);
    for (int i = 0; i < shared->buffer.plane_count; i++)
        close(shared->buffer.planes[i].fd);
    free(shared);
}
