// What the routes share in which CUDA converts: slots, a mirror and all painting.
#pragma once

#include "cuda/painter.h"
#include "route/route.h"

// The first member of such a route's own struct.
struct cuda_route {
    struct route base;
    const struct cuda *cuda;
    struct cuda_painter painter;
    CUstream check_stream;     // for comparisons and readbacks, so that no encoder waits for them
    CUdeviceptr changed_tiles; // all zero between passes
    int flags_size;
};

struct cuda_set {
    struct slot_set base;
    struct cuda_cursor cursor;
};

// It starts zeroed, and needs finishing even after a failure.
bool cuda_route_init(struct cuda_route *route, const struct cuda *cuda, struct error *error);
void cuda_route_finish(struct cuda_route *route);

// The stream for the pass's copy to the mirror.
CUstream cuda_route_stream(const struct cuda_route *route, const struct pass *pass);

// Enqueues the pass's jobs. `surface` is the buffer, for those that read it.
bool cuda_route_paint(const struct cuda_route *route, const struct pass *pass, uint64_t surface,
                      struct error *error);

// For struct route_type.
bool cuda_route_resize_mirror(struct route *route, int width, int height, struct error *error);
bool cuda_route_read_mirror(struct route *route, void *pixels, size_t size, struct error *error);
bool cuda_route_allocate_set(struct route *route, struct slot_set *set,
                             const struct slot_layout *layout, size_t patch_size,
                             struct error *error);
void cuda_route_free_set(struct route *route, struct slot_set *set);
bool cuda_route_set_sprite(struct route *route, struct slot_set *set, const struct sprite *sprite,
                           struct error *error);
bool cuda_route_finish_pass(struct route *route, const struct pass *pass, int64_t timeout,
                            struct error *error);
