// A route turns the desktop's buffers into slots. The canvas decides what to paint and is the only
// caller; all calls come from the thread that created the route.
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
    struct slot slots[SLOT_COUNT];
    struct dmabuf_kinds accepts;
    bool waits_for_fences;   // on the GPU; else the canvas waits before it paints
    const char *render_node; // its path, where the route knows one
    char device[128];        // its name, for people
};

struct paint_job {
    struct paint_params params;
    int target, previous; // slots; they may be the same one

    // Only with params.from_source:
    const struct frame *frame;
    struct region fresh; // what differs from the frame before, in the buffer's coordinates
    int fence;           // to wait for first, or -1; borrowed
};

struct route_type {
    const char *name;
    bool takes_dmabufs;      // else shared memory
    bool wants_exact_damage; // comparing pixels on the CPU is cheaper than what it saves
    unsigned writes;         // enum slot_memory

    struct route *(*create)(const struct route_options *options, struct error *error);
    void (*destroy)(struct route *route);

    // Replaces the slots. It may widen the layout's pitch.
    bool (*allocate)(struct route *route, const struct slot_layout *layout, size_t patch_size,
                     struct error *error);

    // Optional, together: once for each buffer, before its first frame. `import` starts as that
    // many zeroes, and is forgotten after a failure too.
    size_t import_size;
    bool (*import)(struct route *route, void *import, const struct buffer *buffer,
                   struct error *error);
    void (*forget)(struct route *route, void *import);

    // The sprite stays valid until the next call.
    bool (*set_sprite)(struct route *route, const struct sprite *sprite, struct error *error);

    // Starts the work. A slot in CUDA memory may go to the encoder as soon as this returns; any
    // other, after `finish`.
    bool (*paint)(struct route *route, const struct paint_job *job, struct error *error);

    // Optional. Follows every paint, and returns once the buffer has been read.
    bool (*finish)(struct route *route, const struct paint_job *job, int64_t timeout,
                   struct error *error);
};

extern const struct route_type vulkan_route, egl_route, upload_route, cpu_route;
