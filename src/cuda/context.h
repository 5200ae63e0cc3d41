// One CUDA context and its two streams. The engine has one at most.
#pragma once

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
    uint8_t uuid[GPU_UUID_SIZE];
    char name[128];
};

// The context is current on the calling thread afterwards.
struct cuda *cuda_create(const struct gpu_choice *gpu, struct error *error);
void cuda_destroy(struct cuda *cuda);

// Replaces the context, in which nothing may be left, with a newer one. A busy GPU serves its
// contexts in the order of their making. Right behind Vulkan's or GL's, CUDA's work follows theirs
// in the same round; in front, it waits for a whole time slice of every other process.
bool cuda_move_behind(struct cuda *cuda, struct error *error);

// Any other thread calls this before it uses CUDA.
bool cuda_enter(const struct cuda *cuda, struct error *error);
