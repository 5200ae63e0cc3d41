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
