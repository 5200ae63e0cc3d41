// Device memory and pinned host memory. A call that releases something waits for all streams, as
// the driver's does, and releases it even when it fails, so that the check for leaks still holds.
#include "cuda.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HOST_MEMORY "host allocation"
#define REGISTRATION "pinned range"

#define PIN_READ_ONLY 0x08
#define MARGIN 512

struct range *overlapping(const char *kind, const void *address, size_t size)
{
    uintptr_t start = (uintptr_t)address;
    for (struct range *range = NULL; (range = handle_next(kind, range));)
        if (start < (uintptr_t)range->start + range->size && (uintptr_t)range->start < start + size)
            return range;
    return NULL;
}

static void check_inside(const char *kind, const struct range *range, const uint8_t *start,
                         size_t size)
{
    handle_check(kind, range, context_current());
    REQUIRE(start >= range->start && size <= range->size - (start - range->start),
            "%zu bytes at offset %td leave the %s of %zu", size, start - range->start, kind,
            range->size);
}

void memory_check_device(CUdeviceptr address, size_t size)
{
    const char *kind = overlapping(IPC_MAPPING, (void *)address, 1) ? IPC_MAPPING : DEVICE_MEMORY;
    const struct range *range = overlapping(kind, (void *)address, 1);
    REQUIRE(range, "%#llx is not in device memory", address);
    check_inside(kind, range, (uint8_t *)address, size);
}

bool memory_is_pinned(const void *address, size_t size)
{
    REQUIRE(!overlapping(DEVICE_MEMORY, address, size), "%p is not on the host", address);
    const char *kind = overlapping(HOST_MEMORY, address, size) ? HOST_MEMORY : REGISTRATION;
    const struct range *range = overlapping(kind, address, size);
    if (range)
        check_inside(kind, range, address, size);
    return range;
}

// What may be shared with another process lies on whole pages.
static size_t margin_for(size_t size)
{
    return size % IPC_BLOCK ? MARGIN : (size_t)getpagesize();
}

static void *allocate(const char *kind, size_t size)
{
    REQUIRE(size > 0, "the size is 0");
    strict_note("size=%zu", size);
    void *block;
    size_t margin = margin_for(size);
    REQUIRE(posix_memalign(&block, margin, size + 2 * margin) == 0, "out of memory");
    memset(block, JUNK, size + 2 * margin);
    struct range *range = handle_create(kind, sizeof *range, context_current());
    *range = (struct range){(uint8_t *)block + margin, size};
    return range->start;
}

static struct range *range_to_release(const char *kind, const void *address)
{
    struct range *range = overlapping(kind, address, 1);
    REQUIRE(range && range->start == address, "%p is not the start of any %s", address, kind);
    streams_finish_all();
    return handle_check(kind, range, context_current());
}

static void release(const char *kind, const void *address)
{
    struct range *range = range_to_release(kind, address);
    ipc_withdraw(range);
    size_t margin = margin_for(range->size);
    uint8_t *block = range->start - margin;
    for (size_t i = 0; i < margin; i++)
        REQUIRE(block[i] == JUNK && range->start[range->size + i] == JUNK,
                "something wrote outside the %s of %zu bytes", kind, range->size);
    free(block);
    handle_destroy(range);
}

EXPORT CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size)
{
    CONTEXT_CALL();
    *address = (uintptr_t)allocate(DEVICE_MEMORY, size);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemFree_v2(CUdeviceptr address)
{
    STRICT_CALL();
    release(DEVICE_MEMORY, (void *)address);
    return context_error(fault);
}

EXPORT CUresult cuMemGetAddressRange_v2(CUdeviceptr *base, size_t *size, CUdeviceptr address)
{
    CONTEXT_CALL();
    const struct range *range = overlapping(DEVICE_MEMORY, (void *)address, 1);
    if (!range)
        return (CUresult)NOT_FOUND;
    *base = (uintptr_t)range->start;
    *size = range->size;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemHostAlloc(void **address, size_t size, unsigned flags)
{
    CONTEXT_CALL();
    strict_note("flags=%u", flags);
    *address = allocate(HOST_MEMORY, size);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemFreeHost(void *address)
{
    STRICT_CALL();
    release(HOST_MEMORY, address);
    return context_error(fault);
}

// Whether the process may read all these bytes, and with `write` also write them.
static bool is_mapped(const void *address, size_t size, bool write)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    REQUIRE(maps, "cannot open /proc/self/maps");
    unsigned long next = (uintptr_t)address, start, end;
    char access[5];
    while (fscanf(maps, "%lx-%lx %4s%*[^\n]", &start, &end, access) == 3)
        if (start <= next && next < end && access[0] == 'r' && (!write || access[1] == 'w'))
            next = end;
    fclose(maps);
    return next >= (uintptr_t)address + size;
}

EXPORT CUresult cuMemHostRegister_v2(void *address, size_t size, unsigned flags)
{
    CONTEXT_CALL();
    strict_note("size=%zu flags=%u", size, flags);
    REQUIRE(size > 0 && is_mapped(address, size, false), "the range is not mapped");
    if (!(flags & PIN_READ_ONLY) && !is_mapped(address, size, true))
        return (CUresult)INVALID_VALUE;
    if (overlapping(REGISTRATION, address, size) || overlapping(HOST_MEMORY, address, size))
        return (CUresult)ALREADY_PINNED;
    struct range *range = handle_create(REGISTRATION, sizeof *range, context);
    *range = (struct range){address, size};
    return CUDA_SUCCESS;
}

EXPORT CUresult cuMemHostUnregister(void *address)
{
    STRICT_CALL();
    struct range *range = range_to_release(REGISTRATION, address);
    REQUIRE(is_mapped(range->start, range->size, false), "it was unmapped while it was pinned");
    handle_destroy(range);
    return context_error(fault);
}
