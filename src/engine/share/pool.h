// The CUDA memory that readers map, and the copies into it. IPC takes only memory from cuMemAlloc,
// which a slot need not be. For the share thread alone.
#pragma once

#include "cuda/memory.h"

// Starts zeroed. It holds its context, which the engine may leave while a reader is still there.
struct pool_buffer {
    struct cuda *cuda;
    CUdeviceptr memory;
    size_t size;
    struct cuda_ipc_handle handle;
};

// Starts zeroed.
struct pool {
    struct cuda *cuda; // of new buffers; NULL: none yet
    CUstream stream;   // its own, so that no paint or encode queues behind a copy
};

// Moves into the engine's context. Given NULL, it stays in the one that it has.
bool pool_follow(struct pool *pool, const struct cuda *cuda, struct error *error);
// Makes a context, for an engine that has none. That takes a good part of a second.
bool pool_open(struct pool *pool, const struct gpu_choice *gpu, struct error *error);
// Its buffers live on, and it can be used again.
void pool_finish(struct pool *pool);

bool pool_buffer_fits(const struct pool_buffer *buffer, const struct pool *pool,
                      const struct slot_layout *layout);
// After a failure it is zeroed.
bool pool_buffer_init(struct pool_buffer *buffer, const struct pool *pool,
                      const struct slot_layout *layout, struct error *error);
void pool_buffer_finish(struct pool_buffer *buffer);

// Copies a slot, in any kind of memory, into each of some buffers that fit it, and waits.
bool pool_fill(const struct pool *pool, const struct slot *slot, const CUdeviceptr *targets,
               int count, struct error *error);
