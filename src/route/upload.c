// Route `upload`: shared memory to slots in CUDA memory. What changed is copied into a mirror of
// the source on the GPU, and converted from there.
#include "base/log.h"
#include "base/text.h"
#include "cuda/painter.h"
#include "route/route.h"

enum {
    HOST_REGISTER_READ_ONLY = 0x08
};

struct upload {
    struct route base;
    const struct cuda *cuda;
    struct cuda_painter painter;
    struct cuda_surface mirror; // of the frame's crop
    int mirror_rows;
    bool warned;
};

struct pin {
    void *memory; // NULL: the buffer is not pinned
};

static void destroy(struct route *route)
{
    struct upload *upload = (struct upload *)route;
    cuda_painter_finish(&upload->painter);
    for (int i = 0; i < SLOT_COUNT; i++)
        cuda_slot_finish(&route->slots[i]);
    cuda_free(&upload->mirror.device);
    free(upload);
}

static struct route *create(const struct route_options *options, struct error *error)
{
    struct upload *upload = NEW(struct upload);
    upload->cuda = options->cuda;
    TEXT_COPY(upload->base.device, upload->cuda->name);
    if (cuda_painter_init(&upload->painter, upload->cuda, error))
        return &upload->base;
    destroy(&upload->base);
    return NULL;
}

static bool allocate_slots(struct route *route, const struct slot_layout *layout, size_t patch_size,
                           struct error *error)
{
    for (int i = 0; i < SLOT_COUNT; i++) {
        cuda_slot_finish(&route->slots[i]);
        route->slots[i] = (struct slot){.memory = SLOT_CUDA, .layout = *layout};
        if (!cuda_slot_init(&route->slots[i], error))
            return false;
    }
    return cuda_painter_allocate_patch(&((struct upload *)route)->painter, patch_size, error);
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

static bool set_sprite(struct route *route, const struct sprite *sprite, struct error *error)
{
    return cuda_painter_set_sprite(&((struct upload *)route)->painter, sprite, error);
}

// A crop of another size comes with everything fresh, so nothing has to be carried over.
static bool fit_mirror(struct upload *upload, struct rect crop, struct error *error)
{
    int pitch = align_up(crop.width, TILE) * PIXEL_BYTES;
    if (upload->mirror.device && upload->mirror.pitch == pitch &&
        upload->mirror_rows == crop.height)
        return true;
    cuda_free(&upload->mirror.device);
    upload->mirror.pitch = pitch;
    upload->mirror_rows = crop.height;
    return CUDA_CALL(error, cuMemAlloc, &upload->mirror.device, (size_t)pitch * crop.height);
}

static bool update_mirror(struct upload *upload, const struct paint_job *job, struct error *error)
{
    const struct frame *frame = job->frame;
    struct rect crop = frame->crop;
    if (!fit_mirror(upload, crop, error))
        return false;
    struct cuda_surface source = {
        .host = frame->pixels + (size_t)crop.y * frame->stride + (size_t)crop.x * PIXEL_BYTES,
        .pitch = frame->stride,
    };
    for (int i = 0; i < job->fresh.count; i++) {
        struct rect area = rect_intersect(job->fresh.rects[i], crop);
        struct rect bytes = {(area.x - crop.x) * PIXEL_BYTES, area.y - crop.y,
                             area.width * PIXEL_BYTES, area.height};
        if (!rect_is_empty(area) &&
            !cuda_copy(upload->cuda->stream, upload->mirror, source, bytes, error))
            return false;
    }
    return true;
}

static bool paint_frame(struct upload *upload, const struct paint_job *job, struct error *error)
{
    struct paint_params params = job->params;
    params.source.origin_x -= job->frame->crop.x;
    params.source.origin_y -= job->frame->crop.y;
    return update_mirror(upload, job, error) &&
           cuda_paint_from_source(&upload->painter, &params, &upload->base.slots[job->target],
                                  upload->mirror, error);
}

static bool paint(struct route *route, const struct paint_job *job, struct error *error)
{
    struct upload *upload = (struct upload *)route;
    const struct slot *target = &route->slots[job->target];
    bool painted = job->frame ? paint_frame(upload, job, error)
                              : cuda_paint_from_slot(&upload->painter, &job->params, target,
                                                     &route->slots[job->previous], error);
    return painted && cuda_slot_written(upload->cuda, target, error);
}

// CUDA's waits have no timeout. The daemon notices an engine that stays in one.
static bool finish(struct route *route, const struct paint_job *job, UNUSED int64_t timeout,
                   struct error *error)
{
    return !job->frame || CUDA_CALL(error, cuEventSynchronize, route->slots[job->target].ready);
}

const struct route_type upload_route = {
    .name = "upload",
    .writes = SLOT_CUDA,
    .create = create,
    .destroy = destroy,
    .allocate = allocate_slots,
    .import_size = sizeof(struct pin),
    .import = import,
    .forget = forget,
    .set_sprite = set_sprite,
    .paint = paint,
    .finish = finish,
};
