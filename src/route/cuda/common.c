#include "route/cuda/common.h"

#include "base/text.h"

bool cuda_route_init(struct cuda_route *route, const struct cuda *cuda, struct error *error)
{
    route->cuda = cuda;
    TEXT_COPY(route->base.device, cuda->name);
    return cuda_painter_init(&route->painter, cuda, error) &&
           CUDA_CALL(error, cuStreamCreateWithPriority, &route->check_stream,
                     CU_STREAM_NON_BLOCKING, 0);
}

void cuda_route_finish(struct cuda_route *route)
{
    if (route->check_stream) {
        cu.cuStreamSynchronize(route->check_stream);
        cu.cuStreamDestroy(route->check_stream);
    }
    cuda_painter_finish(&route->painter);
    cuda_free(&route->changed_tiles);
}

bool cuda_route_resize_mirror(struct route *base, int width, int height, struct error *error)
{
    struct cuda_route *route = (struct cuda_route *)base;
    CUstream stream = route->cuda->stream;
    cuda_free(&route->painter.mirror);
    cuda_free(&route->changed_tiles);
    route->flags_size = (int)tile_flags_size(width, height);
    return cuda_allocate_zeroes(&route->painter.mirror, (size_t)width * height * PIXEL_BYTES,
                                stream, error) &&
           cuda_allocate_zeroes(&route->changed_tiles, route->flags_size, stream, error);
}

bool cuda_route_read_mirror(struct route *base, void *pixels, size_t size, struct error *error)
{
    const struct cuda_route *route = (const struct cuda_route *)base;
    return cuda_read(route->check_stream, pixels, route->painter.mirror, (int)size, error);
}

bool cuda_route_allocate_set(UNUSED struct route *route, struct slot_set *set,
                             const struct slot_layout *layout, size_t patch_size,
                             struct error *error)
{
    for (int i = 0; i < SLOT_COUNT; i++) {
        set->slots[i] = (struct slot){.memory = SLOT_CUDA, .layout = *layout};
        if (!cuda_slot_init(&set->slots[i], error))
            return false;
    }
    return cuda_cursor_init(&((struct cuda_set *)set)->cursor, patch_size, error);
}

void cuda_route_free_set(UNUSED struct route *route, struct slot_set *set)
{
    for (int i = 0; i < SLOT_COUNT; i++)
        cuda_slot_finish(&set->slots[i]);
    cuda_cursor_finish(&((struct cuda_set *)set)->cursor);
}

bool cuda_route_set_sprite(struct route *route, struct slot_set *set, const struct sprite *sprite,
                           struct error *error)
{
    return cuda_painter_set_sprite(&((struct cuda_route *)route)->painter,
                                   &((struct cuda_set *)set)->cursor, sprite, error);
}

CUstream cuda_route_stream(const struct cuda_route *route, const struct pass *pass)
{
    bool only_compares = pass->changed_tiles && !pass->jobs && pass->fence < 0;
    return only_compares ? route->check_stream : route->cuda->stream;
}

bool cuda_route_paint(const struct cuda_route *route, const struct pass *pass, uint64_t surface,
                      struct error *error)
{
    for (const struct paint_job *job = pass->jobs; job; job = job->next) {
        const struct cuda_set *set = (const struct cuda_set *)job->set;
        const struct slot *target = &set->base.slots[job->target];
        if (!cuda_paint(&route->painter, &job->params, &set->cursor, surface, target,
                        &set->base.slots[job->previous], error) ||
            !cuda_slot_written(route->cuda, target, error))
            return false;
    }
    return true;
}

static bool read_changed_tiles(const struct cuda_route *route, uint32_t *flags, struct error *error)
{
    return cuda_read(route->check_stream, flags, route->changed_tiles, route->flags_size, error) &&
           CUDA_CALL(error, cuMemsetD8Async, route->changed_tiles, 0, route->flags_size,
                     route->check_stream) &&
           CUDA_CALL(error, cuStreamSynchronize, route->check_stream);
}

// CUDA's waits have no timeout. The daemon notices an engine that stays in one.
bool cuda_route_finish_pass(struct route *base, const struct pass *pass, UNUSED int64_t timeout,
                            struct error *error)
{
    const struct cuda_route *route = (const struct cuda_route *)base;
    if (!pass_reads_source(pass))
        return true;
    const struct paint_job *last = pass->jobs;
    while (last && last->next)
        last = last->next;
    bool done = last ? CUDA_CALL(error, cuEventSynchronize, last->set->slots[last->target].ready)
                     : CUDA_CALL(error, cuStreamSynchronize, cuda_route_stream(route, pass));
    return done && (!pass->changed_tiles || read_changed_tiles(route, pass->changed_tiles, error));
}
