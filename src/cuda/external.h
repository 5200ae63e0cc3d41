// Vulkan's memory and timeline semaphores, and EGL's images, as CUDA sees them.
#pragma once

#include "cuda/context.h"

// Both imports take the descriptor, whether they succeed or not.

// The memory is a dedicated allocation of `size` bytes. Free `*mapping`, then destroy `*memory`,
// and only then free Vulkan's side.
bool cuda_import_memory(int fd, size_t size, CUexternalMemory *memory, uint64_t *mapping,
                        struct error *error);

bool cuda_import_timeline(int fd, CUexternalSemaphore *timeline, struct error *error);

// Enqueued on the capture stream. A wait has no timeout: enqueue it only once the work that
// signals `value` has been submitted.
bool cuda_wait_timeline(const struct cuda *cuda, CUexternalSemaphore timeline, uint64_t value,
                        struct error *error);
bool cuda_signal_timeline(const struct cuda *cuda, CUexternalSemaphore timeline, uint64_t value,
                          struct error *error);

// A tiled EGLImage, which stays mapped: a kernel sees what was drawn in it last.
struct cuda_image {
    CUgraphicsResource resource;
    uint64_t surface;
};

// It starts zeroed, and needs finishing even after a failure, before the EGLImage goes.
bool cuda_image_init(struct cuda_image *image, void *egl_image, int width, int height,
                     struct error *error);
void cuda_image_finish(struct cuda_image *image);
