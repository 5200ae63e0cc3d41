#include "route/egl/linear.h"

#include <drm_fourcc.h>
#include <errno.h>
#include <fcntl.h>
#include <gbm.h>
#include <string.h>

static bool fill(struct gbm_bo *object, const struct buffer *buffer, const uint8_t *pixels)
{
    uint32_t stride = 0;
    void *mapping = NULL;
    uint8_t *rows = gbm_bo_map(object, 0, 0, buffer->width, buffer->height, GBM_BO_TRANSFER_WRITE,
                               &stride, &mapping);
    if (!rows)
        return false;
    size_t row_size = (size_t)buffer->width * PIXEL_BYTES;
    for (size_t y = 0; y < (size_t)buffer->height; y++)
        memcpy(rows + y * stride, pixels + y * row_size, row_size);
    gbm_bo_unmap(object, mapping);
    return true;
}

static bool create_on(struct gbm_device *device, struct buffer *buffer, const void *pixels)
{
    struct gbm_bo *object =
        gbm_bo_create(device, buffer->width, buffer->height, pixel_formats[buffer->format].drm,
                      GBM_BO_USE_LINEAR | GBM_BO_USE_RENDERING);
    if (!object)
        return false;
    int fd = !pixels || fill(object, buffer, pixels) ? gbm_bo_get_fd(object) : -1;
    buffer->modifier = DRM_FORMAT_MOD_LINEAR;
    buffer->plane_count = fd >= 0;
    buffer->planes[0] = (struct dmabuf_plane){fd, 0, gbm_bo_get_stride(object)};
    gbm_bo_destroy(object); // the descriptor keeps the memory
    return fd >= 0;
}

bool linear_dmabuf_create(const char *render_node, struct buffer *buffer, const void *pixels,
                          struct error *error)
{
    if (!*render_node)
        return fail(error, "the GPU has no node in /dev/dri to allocate a dmabuf from");
    CLEANUP(close_fd) int node = open(render_node, O_RDWR | O_CLOEXEC);
    if (node < 0)
        return fail(error, "%s: %s", render_node, strerror(errno));
    struct gbm_device *device = gbm_create_device(node);
    bool created = device && create_on(device, buffer, pixels);
    if (!created)
        error_set(error, "GBM cannot make a linear dmabuf on %s: %s", render_node, strerror(errno));
    if (device)
        gbm_device_destroy(device);
    return created;
}
