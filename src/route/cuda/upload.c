// Route `upload`: shared memory to slots in CUDA memory. What changed is copied into the mirror
// on the GPU, and converted from there.
#include "base/log.h"
#include "route/cuda/common.h"

enum {
    HOST_REGISTER_READ_ONLY = 0x08
};

struct upload {
    struct cuda_route common;
    CUdeviceptr staging; // laid out as the mirror: takes a picture that is to be compared with it
    bool warned;
};

struct pin {
    void *memory; // NULL: the buffer is not pinned
};

static void destroy(struct route *route)
{
    struct upload *upload = (struct upload *)route;
    cuda_route_finish(&upload->common);
    cuda_free(&upload->staging);
    free(upload);
}

static struct route *create(const struct route_options *options, struct error *error)
{
    struct upload *upload = NEW(struct upload);
    if (cuda_route_init(&upload->common, options->cuda, error))
        return &upload->common.base;
    destroy(&upload->common.base);
    return NULL;
}

static bool resize_mirror(struct route *route, int width, int height, struct error *error)
{
    struct upload *upload = (struct upload *)route;
    cuda_free(&upload->staging);
    return cuda_allocate_zeroes(&upload->staging, (size_t)width * height * PIXEL_BYTES,
                                upload->common.cuda->stream, error) &&
           cuda_route_resize_mirror(route, width, height, error);
}

// The GPU reads pinned pages by itself. Any others the driver first copies with the CPU.
static bool import(struct route *route, void *import, const struct buffer *buffer,
                   UNUSED struct error *error)
{
    struct upload *upload = (struct upload *)route;
    struct pin *pin = import;
    struct error refusal = {.text = "they share their pages"};
    if (buffer->mapping && CUDA_CALL(&refusal, cuMemHostRegister, buffer->mapping,
                                     buffer->mapping_size, HOST_REGISTER_READ_ONLY)) {
        pin->memory = buffer->mapping;
    } else if (!upload->warned) {
        log_warning("uploads are slower, since the desktop's buffers cannot be pinned: %s",
                    refusal.text);
        upload->warned = true;
    }
    return true;
}

static void forget(UNUSED struct route *route, void *import)
{
    struct pin *pin = import;
    if (pin->memory)
        cu.cuMemHostUnregister(pin->memory);
}

static bool upload_areas(CUstream stream, CUdeviceptr to, const struct pass *pass,
                         struct error *error)
{
    const struct frame *frame = pass->frame;
    struct rect crop = frame->crop;
    struct cuda_surface source = {
        .host = frame->pixels + (size_t)crop.y * frame->stride + (size_t)crop.x * PIXEL_BYTES,
        .pitch = frame->stride,
    };
    struct cuda_surface target = {.device = to, .pitch = pass->copy.mirror_pitch * PIXEL_BYTES};
    for (int i = 0; i < pass->copy.area_count; i++) {
        struct rect area =
            rect_intersect(pass->copy.areas[i], (struct rect){0, 0, crop.width, crop.height});
        struct rect bytes = {area.x * PIXEL_BYTES, area.y, area.width * PIXEL_BYTES, area.height};
        if (!cuda_copy(stream, target, source, bytes, error))
            return false;
    }
    return true;
}

static bool copy_to_mirror(const struct upload *upload, const struct pass *pass,
                           struct error *error)
{
    const struct cuda_route *common = &upload->common;
    CUstream stream = cuda_route_stream(common, pass);
    struct mirror_copy copy = {.staging = upload->staging,
                               .mirror = common->painter.mirror,
                               .changed_tiles = common->changed_tiles};
    if (!pass->changed_tiles)
        return upload_areas(stream, copy.mirror, pass, error);
    return upload_areas(stream, copy.staging, pass, error) &&
           cuda_copy_to_mirror(&common->painter, stream, &pass->copy, copy, error);
}

static bool start(struct route *route, const struct pass *pass, struct error *error)
{
    const struct upload *upload = (const struct upload *)route;
    return (!pass->frame || copy_to_mirror(upload, pass, error)) &&
           cuda_route_paint(&upload->common, pass, 0, error);
}

const struct route_type upload_route = {
    .name = "upload",
    .needs_mirror = true,
    .writes = SLOT_CUDA,
    .create = create,
    .destroy = destroy,
    .resize_mirror = resize_mirror,
    .read_mirror = cuda_route_read_mirror,
    .set_size = sizeof(struct cuda_set),
    .allocate_set = cuda_route_allocate_set,
    .free_set = cuda_route_free_set,
    .import_size = sizeof(struct pin),
    .import = import,
    .forget = forget,
    .set_sprite = cuda_route_set_sprite,
    .start = start,
    .finish = cuda_route_finish_pass,
};
