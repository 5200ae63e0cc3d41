#include "cuda/external.h"

enum {
    EXTERNAL_MEMORY_DEDICATED = 1
};

bool cuda_import_memory(int fd, size_t size, CUexternalMemory *memory, uint64_t *mapping,
                        struct error *error)
{
    CUDA_EXTERNAL_MEMORY_HANDLE_DESC handle = {
        .type = CU_EXTERNAL_MEMORY_HANDLE_TYPE_OPAQUE_FD,
        .handle.fd = fd,
        .size = size,
        .flags = EXTERNAL_MEMORY_DEDICATED,
    };
    if (!CUDA_CALL(error, cuImportExternalMemory, memory, &handle)) {
        close(fd); // only a successful import takes it
        return false;
    }
    CUDA_EXTERNAL_MEMORY_BUFFER_DESC whole = {.size = size};
    CUdeviceptr address = 0;
    bool mapped = CUDA_CALL(error, cuExternalMemoryGetMappedBuffer, &address, *memory, &whole);
    *mapping = address;
    return mapped;
}

bool cuda_import_timeline(int fd, CUexternalSemaphore *timeline, struct error *error)
{
    CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC handle = {
        .type = CU_EXTERNAL_SEMAPHORE_HANDLE_TYPE_TIMELINE_SEMAPHORE_FD,
        .handle.fd = fd,
    };
    if (CUDA_CALL(error, cuImportExternalSemaphore, timeline, &handle))
        return true;
    close(fd);
    return false;
}

bool cuda_wait_timeline(const struct cuda *cuda, CUexternalSemaphore timeline, uint64_t value,
                        struct error *error)
{
    CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS wait = {.params.fence.value = value};
    return CUDA_CALL(error, cuWaitExternalSemaphoresAsync, &timeline, &wait, 1, cuda->stream);
}

bool cuda_signal_timeline(const struct cuda *cuda, CUexternalSemaphore timeline, uint64_t value,
                          struct error *error)
{
    CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS signal = {.params.fence.value = value};
    return CUDA_CALL(error, cuSignalExternalSemaphoresAsync, &timeline, &signal, 1, cuda->stream);
}

bool cuda_image_init(struct cuda_image *image, void *egl_image, int width, int height,
                     struct error *error)
{
    struct cuda_egl_frame frame = {0};
    if (!CUDA_CALL(error, cuGraphicsEGLRegisterImage, &image->resource, egl_image, 0) ||
        !CUDA_CALL(error, cuGraphicsResourceGetMappedEglFrame, &frame, image->resource, 0, 0))
        return false;
    if (frame.is_pitched || frame.width < (unsigned)width || frame.height < (unsigned)height)
        return fail(error, "CUDA sees a %s image of %ux%u", frame.is_pitched ? "linear" : "tiled",
                    frame.width, frame.height);
    CUDA_RESOURCE_DESC array = {.resType = CU_RESOURCE_TYPE_ARRAY,
                                .res.array.hArray = frame.planes[0]};
    return CUDA_CALL(error, cuSurfObjectCreate, &image->surface, &array);
}

void cuda_image_finish(struct cuda_image *image)
{
    if (image->surface)
        cu.cuSurfObjectDestroy(image->surface);
    if (image->resource)
        cu.cuGraphicsUnregisterResource(image->resource);
}
