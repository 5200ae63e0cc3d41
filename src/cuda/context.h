// One CUDA context and its two streams. The engine has one at most.
#pragma once

#include "base/gpu_choice.h"
#include "cuda/driver.h"

struct cuda {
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

// Any other thread calls this before it uses CUDA.
bool cuda_enter(const struct cuda *cuda, struct error *error);
