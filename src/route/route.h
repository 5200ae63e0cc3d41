// A route turns the desktop's buffers into slots. The converter decides what to read and to paint,
// and is the only caller; all calls come from the thread that created the route.
//
// Each route has a mirror: its own copy of the picture, in the buffer's pixel format. Its first
// pixel is the crop's, and its rows and columns are padded to whole tiles.
#pragma once

#include "base/error.h"
#include "base/gpu_choice.h"
#include "picture/paint.h"
#include "picture/slot.h"
#include "picture/sprite.h"

struct route_options {
    enum slot_memory memory;
    struct cuda *cuda;       // for SLOT_CUDA: fixes the GPU; holds nothing yet
    const char *render_node; // the encoder's, if it has one: fixes the GPU
    struct gpu_choice gpu;   // when neither does
    bool allow_software;     // a Vulkan or EGL device that runs on the CPU will do
};

// The first member of each route's own struct.
struct route {
    const struct route_type *type;
    struct dmabuf_kinds accepts;
    struct error gave_up; // empty, or why an import has shown that the next route is the better way
    bool waits_for_fences;   // on the GPU; else the converter waits before a pass
    const char *render_node; // its path, where the route knows one
    char device[128];        // its name, for people
};

// The first member of what a route keeps for one canvas, beside the sprite and the patch.
struct slot_set {
    struct slot slots[SLOT_COUNT];
};

struct paint_job {
    struct paint_params params;
    struct slot_set *set;
    int target, previous; // slots; they may be the same one
    const struct paint_job *next;
};

// What goes to the GPU in one submission: first the copy, then the jobs.
struct pass {
    const struct frame *frame; // NULL: the buffer is not read
    int fence;                 // to wait for first, or -1; borrowed
    struct paint_params copy;  // COPY_TO_MIRROR, of no areas or more
    // NULL, or a zero for each tile of the mirror, row by row. By the end of the pass, those that
    // the copy has changed are not zero.
    uint32_t *changed_tiles;
    const struct paint_job *jobs;
};

struct route_type {
    const char *name;
    bool takes_dmabufs;      // else shared memory
    bool wants_exact_damage; // comparing pixels is cheaper than what it saves, also within a hint
    bool needs_mirror;       // it has no PAINT_FROM_BUFFER
    unsigned writes;         // enum slot_memory

    struct route *(*create)(const struct route_options *options, struct error *error);
    void (*destroy)(struct route *route);

    // Replaces the mirror. Both are multiples of TILE.
    bool (*resize_mirror)(struct route *route, int width, int height, struct error *error);
    // Copies all of it to the host, between passes, and waits.
    bool (*read_mirror)(struct route *route, void *pixels, size_t size, struct error *error);

    // A set starts as that many zeroes, and is freed after a failure too. The route may widen the
    // layout's pitch.
    size_t set_size;
    bool (*allocate_set)(struct route *route, struct slot_set *set,
                         const struct slot_layout *layout, size_t patch_size, struct error *error);
    void (*free_set)(struct route *route, struct slot_set *set);

    // Optional, together: once for each buffer, before its first frame. `import` starts as that
    // many zeroes, and is forgotten after a failure too.
    size_t import_size;
    bool (*import)(struct route *route, void *import, const struct buffer *buffer,
                   struct error *error);
    void (*forget)(struct route *route, void *import);

    // The sprite stays valid until the next call for this set.
    bool (*set_sprite)(struct route *route, struct slot_set *set, const struct sprite *sprite,
                       struct error *error);

    // Starts the work. A slot in CUDA memory may go to the encoder as soon as this returns; any
    // other, after `finish`.
    bool (*start)(struct route *route, const struct pass *pass, struct error *error);

    // Optional. Follows every start, and returns once the buffer and the mirror have been read.
    bool (*finish)(struct route *route, const struct pass *pass, int64_t timeout,
                   struct error *error);
};

// Whether the pass does more than move cursors.
static inline bool pass_reads_source(const struct pass *pass)
{
    const struct paint_job *job = pass->jobs;
    while (job && job->params.task == PAINT_FROM_SLOT)
        job = job->next;
    return pass->frame || job;
}

// Of `changed_tiles` for a mirror of this size, in bytes.
static inline size_t tile_flags_size(int width, int height)
{
    return sizeof(uint32_t) * (align_up(width, TILE) / TILE) * (align_up(height, TILE) / TILE);
}

extern const struct route_type direct_route, vulkan_route, egl_route, upload_route, cpu_route;
