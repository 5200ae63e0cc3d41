// One CUDA context and its two streams.
#pragma once

#include <stdatomic.h>

#include "base/gpu_choice.h"
#include "cuda/driver.h"

struct cuda {
    CUdevice device;
    CUcontext context;
    // All of capture's work, and so NVENC's input: highest priority, and never waiting for the
    // default stream.
    CUstream stream;
    // What follows an encode, so that the next frame does not queue behind it.
    CUstream output_stream;
    atomic_int *holders; // of the context
    uint8_t uuid[GPU_UUID_SIZE];
    char name[128];
};

// The context is current on the calling thread afterwards.
struct cuda *cuda_create(const struct gpu_choice *gpu, struct error *error);
// A second hold on the same context, for memory that must outlive the first. Any thread may
// destroy it, and the context goes with the last hold.
struct cuda *cuda_hold(const struct cuda *cuda);
// No context is current on the calling thread afterwards.
void cuda_destroy(struct cuda *cuda);

// Replaces the context, in which the caller may have nothing left, with a newer one. A busy GPU
// serves its contexts in the order of their making. Right behind Vulkan's or GL's, CUDA's work
// follows theirs in the same round; in front, it waits for a whole time slice of every other
// process.
bool cuda_move_behind(struct cuda *cuda, struct error *error);

// Any other thread calls this before it uses CUDA.
bool cuda_enter(const struct cuda *cuda, struct error *error);
