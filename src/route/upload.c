// Route `upload`: shared memory to slots in CUDA memory. What changed is copied into the mirror
// on the GPU, and converted from there.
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
    size_t mirror_size, flags_size;
    // A comparison uploads the whole picture, on a stream that no encoder waits for.
    CUstream check_stream;
    CUdeviceptr staging, changed_tiles;
    bool warned;
};

struct upload_set {
    struct slot_set base;
    struct cuda_cursor cursor;
};

struct pin {
    void *memory; // NULL: the buffer is not pinned
};

static void destroy(struct route *route)
{
    struct upload *upload = (struct upload *)route;
    cuda_painter_finish(&upload->painter);
    cuda_free(&upload->staging);
    cuda_free(&upload->changed_tiles);
    if (upload->check_stream)
        cu.cuStreamDestroy(upload->check_stream);
    free(upload);
}

static struct route *create(const struct route_options *options, struct error *error)
{
    struct upload *upload = NEW(struct upload);
    upload->cuda = options->cuda;
    TEXT_COPY(upload->base.device, upload->cuda->name);
    if (cuda_painter_init(&upload->painter, upload->cuda, error) &&
        CUDA_CALL(error, cuStreamCreateWithPriority, &upload->check_stream, CU_STREAM_NON_BLOCKING,
                  0))
        return &upload->base;
    destroy(&upload->base);
    return NULL;
}

// The padding is compared too, so it must be the same in the mirror and in what is uploaded.
static bool allocate_zeroes(CUdeviceptr *memory, size_t size, CUstream stream, struct error *error)
{
    return CUDA_CALL(error, cuMemAlloc, memory, size) &&
           CUDA_CALL(error, cuMemsetD8Async, *memory, 0, size, stream);
}

static bool resize_mirror(struct route *route, int width, int height, struct error *error)
{
    struct upload *upload = (struct upload *)route;
    cuda_free(&upload->painter.mirror);
    cuda_free(&upload->staging);
    cuda_free(&upload->changed_tiles);
    upload->mirror_size = (size_t)width * height * PIXEL_BYTES;
    upload->flags_size = tile_flags_size(width, height);
    return allocate_zeroes(&upload->painter.mirror, upload->mirror_size, upload->cuda->stream,
                           error);
}

static bool allocate_set(UNUSED struct route *route, struct slot_set *set,
                         const struct slot_layout *layout, size_t patch_size, struct error *error)
{
    for (int i = 0; i < SLOT_COUNT; i++) {
        set->slots[i] = (struct slot){.memory = SLOT_CUDA, .layout = *layout};
        if (!cuda_slot_init(&set->slots[i], error))
            return false;
    }
    return cuda_cursor_init(&((struct upload_set *)set)->cursor, patch_size, error);
}

static void free_set(UNUSED struct route *route, struct slot_set *set)
{
    for (int i = 0; i < SLOT_COUNT; i++)
        cuda_slot_finish(&set->slots[i]);
    cuda_cursor_finish(&((struct upload_set *)set)->cursor);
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

static bool set_sprite(struct route *route, struct slot_set *set, const struct sprite *sprite,
                       struct error *error)
{
    return cuda_painter_set_sprite(&((struct upload *)route)->painter,
                                   &((struct upload_set *)set)->cursor, sprite, error);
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

static bool compare(struct upload *upload, const struct pass *pass, struct error *error)
{
    CUstream stream = upload->check_stream;
    int size = (int)upload->flags_size;
    if (!upload->staging &&
        !(allocate_zeroes(&upload->staging, upload->mirror_size, stream, error) &&
          CUDA_CALL(error, cuMemAlloc, &upload->changed_tiles, size)))
        return false;
    return CUDA_CALL(error, cuMemsetD8Async, upload->changed_tiles, 0, size, stream) &&
           upload_areas(stream, upload->staging, pass, error) &&
           cuda_copy_to_mirror(&upload->painter, stream, &pass->copy, upload->staging,
                               upload->changed_tiles, error) &&
           cuda_copy(stream, (struct cuda_surface){pass->changed_tiles, .pitch = size},
                     (struct cuda_surface){.device = upload->changed_tiles, .pitch = size},
                     (struct rect){0, 0, size, 1}, error) &&
           CUDA_CALL(error, cuStreamSynchronize, stream);
}

static bool start(struct route *route, const struct pass *pass, struct error *error)
{
    struct upload *upload = (struct upload *)route;
    if (pass->frame && !(pass->changed_tiles ? compare(upload, pass, error)
                                             : upload_areas(upload->cuda->stream,
                                                            upload->painter.mirror, pass, error)))
        return false;
    for (const struct paint_job *job = pass->jobs; job; job = job->next) {
        const struct upload_set *set = (const struct upload_set *)job->set;
        const struct slot *target = &set->base.slots[job->target];
        if (!cuda_paint(&upload->painter, &job->params, &set->cursor, target,
                        &set->base.slots[job->previous], error) ||
            !cuda_slot_written(upload->cuda, target, error))
            return false;
    }
    return true;
}

// CUDA's waits have no timeout. The daemon notices an engine that stays in one.
static bool finish(struct route *route, const struct pass *pass, UNUSED int64_t timeout,
                   struct error *error)
{
    const struct paint_job *last = pass->jobs;
    if (!last)
        return pass->changed_tiles ||
               CUDA_CALL(error, cuStreamSynchronize, ((struct upload *)route)->cuda->stream);
    while (last->next)
        last = last->next;
    return !pass_reads_source(pass) ||
           CUDA_CALL(error, cuEventSynchronize, last->set->slots[last->target].ready);
}

const struct route_type upload_route = {
    .name = "upload",
    .needs_mirror = true,
    .writes = SLOT_CUDA,
    .create = create,
    .destroy = destroy,
    .resize_mirror = resize_mirror,
    .set_size = sizeof(struct upload_set),
    .allocate_set = allocate_set,
    .free_set = free_set,
    .import_size = sizeof(struct pin),
    .import = import,
    .forget = forget,
    .set_sprite = set_sprite,
    .start = start,
    .finish = finish,
};
