#include "cuda/memory.h"

void cuda_free(CUdeviceptr *memory)
{
    if (*memory)
        cu.cuMemFree(*memory);
    *memory = 0;
}

bool cuda_allocate_zeroes(CUdeviceptr *memory, size_t size, CUstream stream, struct error *error)
{
    return CUDA_CALL(error, cuMemAlloc, memory, size) &&
           CUDA_CALL(error, cuMemsetD8Async, *memory, 0, size, stream);
}

bool cuda_slot_init(struct slot *slot, struct error *error)
{
    CUdeviceptr memory = slot->device;
    if (!memory && !CUDA_CALL(error, cuMemAlloc, &memory, layout_size(&slot->layout)))
        return false;
    slot->device = memory;
    return CUDA_CALL(error, cuEventCreate, &slot->ready,
                     CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING);
}

void cuda_slot_finish(struct slot *slot)
{
    if (slot->ready) {
        cu.cuEventSynchronize(slot->ready);
        cu.cuEventDestroy(slot->ready);
    }
    if (slot->device)
        cu.cuMemFree(slot->device);
    slot->ready = NULL;
    slot->device = 0;
}

bool cuda_slot_written(const struct cuda *cuda, const struct slot *slot, struct error *error)
{
    return CUDA_CALL(error, cuEventRecord, slot->ready, cuda->stream);
}

static CUmemorytype memory_type(struct cuda_surface surface)
{
    if (surface.array)
        return CU_MEMORYTYPE_ARRAY;
    return surface.host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
}

bool cuda_copy(CUstream stream, struct cuda_surface to, struct cuda_surface from, struct rect bytes,
               struct error *error)
{
    CUDA_MEMCPY2D copy = {
        .srcXInBytes = bytes.x,
        .srcY = bytes.y,
        .srcMemoryType = memory_type(from),
        .srcHost = from.host,
        .srcDevice = from.device,
        .srcArray = from.array,
        .srcPitch = from.pitch,
        .dstXInBytes = bytes.x,
        .dstY = bytes.y,
        .dstMemoryType = memory_type(to),
        .dstHost = (void *)to.host,
        .dstDevice = to.device,
        .dstArray = to.array,
        .dstPitch = to.pitch,
        .WidthInBytes = bytes.width,
        .Height = bytes.height,
    };
    return CUDA_CALL(error, cuMemcpy2DAsync, &copy, stream);
}

bool cuda_copy_areas(CUstream stream, struct cuda_surface to, struct cuda_surface from,
                     const struct slot_layout *layout, const struct rect *areas, int count,
                     struct error *error)
{
    for (int i = 0; i < count; i++) {
        for (int plane = 0; plane < layout_planes(layout); plane++) {
            if (!cuda_copy(stream, to, from, layout_plane_bytes(layout, plane, areas[i]), error))
                return false;
        }
    }
    return true;
}

bool cuda_read(CUstream stream, void *to, CUdeviceptr from, int size, struct error *error)
{
    return cuda_copy(stream, (struct cuda_surface){to, .pitch = size},
                     (struct cuda_surface){.device = from, .pitch = size},
                     (struct rect){0, 0, size, 1}, error) &&
           CUDA_CALL(error, cuStreamSynchronize, stream);
}

bool cuda_read_slot(const struct cuda *cuda, const struct slot *slot, void *to, struct error *error)
{
    const struct slot_layout *layout = &slot->layout;
    struct rect all = {0, 0, layout->pitch, layout_total_rows(layout)};
    return cuda_copy(cuda->stream, (struct cuda_surface){to, .pitch = layout->pitch},
                     cuda_slot_surface(slot), all, error) &&
           CUDA_CALL(error, cuStreamSynchronize, cuda->stream);
}
