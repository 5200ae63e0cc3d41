// Copies. Only device memory and pinned memory are touched after the call has returned.
#include "cuda.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct copy {
    uint8_t *to;
    const uint8_t *from;
    size_t to_pitch, from_pitch, width, height;
    uint8_t staged[]; // pageable memory, as it was at the call
};

// One side of a copy.
struct side {
    uint8_t *start;
    bool pageable;
    const char *name;
};

static void run_copy(void *argument)
{
    const struct copy *copy = argument;
    for (size_t y = 0; y < copy->height; y++)
        memmove(copy->to + y * copy->to_pitch, copy->from + y * copy->from_pitch, copy->width);
}

static void pass_gate(void)
{
    const char *gate = getenv("STANDIN_CUDA_GATE");
    while (gate && truncate(gate, 1) == 0)
        usleep(1000);
}

static void stage(struct copy *copy)
{
    for (size_t y = 0; y < copy->height; y++) {
        if (y == copy->height / 2)
            pass_gate();
        memcpy(copy->staged + y * copy->width, copy->from + y * copy->from_pitch, copy->width);
    }
    copy->from = copy->staged;
    copy->from_pitch = copy->width;
}

static struct side check_side(const CUDA_MEMCPY2D *params, CUmemorytype type, const void *host,
                              CUdeviceptr device, size_t x, size_t y, size_t pitch)
{
    REQUIRE(x + params->WidthInBytes <= pitch, "%zu bytes from %zu on exceed the pitch %zu",
            params->WidthInBytes, x, pitch);
    size_t offset = y * pitch + x, size = (params->Height - 1) * pitch + params->WidthInBytes;
    if (type == CU_MEMORYTYPE_DEVICE) {
        memory_check_device(device + offset, size);
        return (struct side){(uint8_t *)device + offset, false, "device"};
    }
    REQUIRE(type == CU_MEMORYTYPE_HOST && host, "memory type %d has no address", type);
    uint8_t *start = (uint8_t *)host + offset;
    bool pinned = memory_is_pinned(start, size);
    return (struct side){start, !pinned, pinned ? "pinned" : "pageable"};
}

static void enqueue_copy(const CUDA_MEMCPY2D *params, CUstream stream)
{
    size_t width = params->WidthInBytes, height = params->Height;
    REQUIRE(width > 0 && height > 0, "the copy is empty");
    struct side from = check_side(params, params->srcMemoryType, params->srcHost, params->srcDevice,
                                  params->srcXInBytes, params->srcY, params->srcPitch);
    struct side to = check_side(params, params->dstMemoryType, params->dstHost, params->dstDevice,
                                params->dstXInBytes, params->dstY, params->dstPitch);
    strict_note("from=%s to=%s size=%zu", from.name, to.name, width * height);

    size_t staged_size = from.pageable ? width * height : 0;
    struct copy *copy = stream_enqueue(stream, run_copy, sizeof *copy + staged_size);
    *copy = (struct copy){to.start, from.start, params->dstPitch, params->srcPitch, width, height};
    if (from.pageable)
        stage(copy);
    if (to.pageable)
        stream_finish(stream);
}

EXPORT CUresult cuMemcpy2DAsync_v2(const CUDA_MEMCPY2D *params, CUstream stream)
{
    CONTEXT_CALL();
    enqueue_copy(params, stream_check(stream));
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemcpyDtoH_v2(void *to, CUdeviceptr from, size_t size)
{
    CONTEXT_CALL();
    stream_finish(stream_check(NULL));
    memory_check_device(from, size);
    memcpy(to, (void *)from, size);
    return CUDA_SUCCESS;
}

struct fill {
    void *to;
    int value;
    size_t size;
};

static void run_fill(void *argument)
{
    const struct fill *fill = argument;
    memset(fill->to, fill->value, fill->size);
}

EXPORT CUresult cuMemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream)
{
    CONTEXT_CALL();
    memory_check_device(to, size);
    struct fill *fill = stream_enqueue(stream_check(stream), run_fill, sizeof *fill);
    *fill = (struct fill){(void *)to, value, size};
    return CUDA_SUCCESS;
}
