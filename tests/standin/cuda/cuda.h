// A stand-in for libcuda.so.1. Device memory is host memory, and a stream does its work only when
// something waits for it, so that a missing wait shows in the picture. An injected error that
// would ruin a real context (700, 999 and their like) is returned by every later call in one.
// Beside strict.h's settings it has:
//
//   STANDIN_CUDA_DEVICES  The number of devices.
//   STANDIN_CUDA_IDLE     With 1, launches succeed and do nothing.
//   STANDIN_CUDA_GATE     A path. While that file exists, a copy from pageable memory stops half
//                         way, and says so by writing to the file.
#pragma once

#include "../strict.h"

#include <ffnvcodec/dynlink_cuda.h>

// Clients find the driver's functions with dlsym, so no header declares them.
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

enum {
    INVALID_VALUE = 1,
    INVALID_DEVICE = 101,
    INVALID_HANDLE = 400,
    NOT_FOUND = 500,
    ALREADY_PINNED = 712,
    NOT_SUPPORTED = 801,
};

// context.c

// The calling thread's context, which must be live.
CUcontext context_current(void);
// The error that a call in a context must return, given the one injected into it.
CUresult context_error(int fault);

// Opens a call that needs a current context, and returns from it if it is to fail.
#define CONTEXT_CALL()                                                   \
    STRICT_CALL();                                                       \
    const CUcontext context __attribute__((unused)) = context_current(); \
    if (context_error(fault))                                            \
    return context_error(fault)

// streams.c

// The stream behind a client's handle. NULL is the context's default stream.
CUstream stream_check(CUstream stream);
// Adds work, and returns `size` zeroed bytes for its argument.
void *stream_enqueue(CUstream stream, void (*run)(void *argument), size_t size);
void stream_finish(CUstream stream);
void streams_finish_all(void);
void default_stream_create(CUcontext context);
void default_stream_destroy(CUcontext context);

// memory.c

#define DEVICE_MEMORY "device memory"
// An allocation and the margins on both sides of it start out as this byte.
#define JUNK 0xa5

struct range {
    uint8_t *start;
    size_t size;
    int file; // behind memory that two processes share; else 0
};

// A live range of this kind that has one of these bytes, or NULL.
struct range *overlapping(const char *kind, const void *address, size_t size);
// Requires that one allocation of the current context holds all these bytes.
void memory_check_device(CUdeviceptr address, size_t size);
// Whether these host bytes are pinned. They must be so wholly or not at all.
bool memory_is_pinned(const void *address, size_t size);

// ipc.c

#define IPC_MAPPING "memory of another process"
// The driver shares whole blocks of this size.
#define IPC_BLOCK ((size_t)2 << 20)

// Before an allocation is freed. Whoever still has it mapped is left with junk.
void ipc_withdraw(const struct range *range);

struct CUctx_st {
    CUstream default_stream;
};
