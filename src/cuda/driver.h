// libcuda, loaded at run time, so that the same binary starts where there is none.
#pragma once

#include <ffnvcodec/dynlink_cuda.h>

#include "base/error.h"

// CUipcMemHandle, which the headers lack.
struct cuda_ipc_handle {
    uint8_t bytes[64];
};

// CUeglFrame, which only later headers have.
struct cuda_egl_frame {
    void *planes[3];
    unsigned width, height, depth, pitch, plane_count, channels;
    int is_pitched; // else `planes` are arrays
    int colour_format, channel_format;
};

// Each function that punktd calls: whether it can do without, its name, the suffix that pins the
// ABI which the prototype was written for, and its parameters.
// clang-format off
#define CUDA_SYMBOLS(X) \
    X(REQUIRED, cuInit, "", (unsigned)) \
    X(REQUIRED, cuGetErrorName, "", (CUresult, const char **)) \
    X(REQUIRED, cuDeviceGetCount, "", (int *)) \
    X(REQUIRED, cuDeviceGet, "", (CUdevice *, int)) \
    X(REQUIRED, cuDeviceGetName, "", (char *, int, CUdevice)) \
    X(REQUIRED, cuDeviceGetUuid, "", (CUuuid *, CUdevice)) \
    X(REQUIRED, cuCtxCreate, "_v2", (CUcontext *, unsigned, CUdevice)) \
    X(REQUIRED, cuCtxDestroy, "_v2", (CUcontext)) \
    X(REQUIRED, cuCtxSetCurrent, "", (CUcontext)) \
    X(REQUIRED, cuCtxGetStreamPriorityRange, "", (int *, int *)) \
    X(REQUIRED, cuStreamCreateWithPriority, "", (CUstream *, unsigned, int)) \
    X(REQUIRED, cuStreamDestroy, "_v2", (CUstream)) \
    X(REQUIRED, cuStreamSynchronize, "", (CUstream)) \
    X(REQUIRED, cuStreamWaitEvent, "", (CUstream, CUevent, unsigned)) \
    X(REQUIRED, cuEventCreate, "", (CUevent *, unsigned)) \
    X(REQUIRED, cuEventDestroy, "_v2", (CUevent)) \
    X(REQUIRED, cuEventRecord, "", (CUevent, CUstream)) \
    X(REQUIRED, cuEventQuery, "", (CUevent)) \
    X(REQUIRED, cuEventSynchronize, "", (CUevent)) \
    X(REQUIRED, cuMemAlloc, "_v2", (CUdeviceptr *, size_t)) \
    X(REQUIRED, cuMemFree, "_v2", (CUdeviceptr)) \
    X(REQUIRED, cuMemHostAlloc, "", (void **, size_t, unsigned)) \
    X(REQUIRED, cuMemFreeHost, "", (void *)) \
    X(REQUIRED, cuMemsetD8Async, "", (CUdeviceptr, unsigned char, size_t, CUstream)) \
    X(REQUIRED, cuMemcpy2DAsync, "_v2", (const CUDA_MEMCPY2D *, CUstream)) \
    X(REQUIRED, cuModuleLoadData, "", (CUmodule *, const void *)) \
    X(REQUIRED, cuModuleUnload, "", (CUmodule)) \
    X(REQUIRED, cuModuleGetFunction, "", (CUfunction *, CUmodule, const char *)) \
    X(REQUIRED, cuLaunchKernel, "", (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, \
                                     unsigned, unsigned, CUstream, void **, void **)) \
    X(OPTIONAL, cuMemHostRegister, "_v2", (void *, size_t, unsigned)) \
    X(OPTIONAL, cuMemHostUnregister, "", (void *)) \
    X(OPTIONAL, cuIpcGetMemHandle, "", (struct cuda_ipc_handle *, CUdeviceptr)) \
    X(OPTIONAL, cuImportExternalMemory, "", \
      (CUexternalMemory *, const CUDA_EXTERNAL_MEMORY_HANDLE_DESC *)) \
    X(OPTIONAL, cuExternalMemoryGetMappedBuffer, "", \
      (CUdeviceptr *, CUexternalMemory, const CUDA_EXTERNAL_MEMORY_BUFFER_DESC *)) \
    X(OPTIONAL, cuDestroyExternalMemory, "", (CUexternalMemory)) \
    X(OPTIONAL, cuImportExternalSemaphore, "", \
      (CUexternalSemaphore *, const CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC *)) \
    X(OPTIONAL, cuWaitExternalSemaphoresAsync, "", \
      (const CUexternalSemaphore *, const CUDA_EXTERNAL_SEMAPHORE_WAIT_PARAMS *, unsigned, CUstream)) \
    X(OPTIONAL, cuSignalExternalSemaphoresAsync, "", \
      (const CUexternalSemaphore *, const CUDA_EXTERNAL_SEMAPHORE_SIGNAL_PARAMS *, unsigned, CUstream)) \
    X(OPTIONAL, cuDestroyExternalSemaphore, "", (CUexternalSemaphore)) \
    X(OPTIONAL, cuGraphicsGLRegisterImage, "", (CUgraphicsResource *, unsigned, unsigned, unsigned)) \
    X(OPTIONAL, cuGraphicsEGLRegisterImage, "", (CUgraphicsResource *, void *, unsigned)) \
    X(OPTIONAL, cuGraphicsResourceGetMappedEglFrame, "", \
      (struct cuda_egl_frame *, CUgraphicsResource, unsigned, unsigned)) \
    X(OPTIONAL, cuSurfObjectCreate, "", (uint64_t *, const CUDA_RESOURCE_DESC *)) \
    X(OPTIONAL, cuSurfObjectDestroy, "", (uint64_t)) \
    X(OPTIONAL, cuGraphicsUnregisterResource, "", (CUgraphicsResource)) \
    X(OPTIONAL, cuGraphicsMapResources, "", (unsigned, CUgraphicsResource *, CUstream)) \
    X(OPTIONAL, cuGraphicsUnmapResources, "", (unsigned, CUgraphicsResource *, CUstream)) \
    X(OPTIONAL, cuGraphicsSubResourceGetMappedArray, "", \
      (CUarray *, CUgraphicsResource, unsigned, unsigned))
// clang-format on

struct cuda_driver {
// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator
#define X(need, name, abi, parameters) CUresult(*name) parameters;
    CUDA_SYMBOLS(X)
#undef X
};

// Filled by cuda_driver_load. An optional function that the driver lacks is NULL.
extern struct cuda_driver cu;

// Loads and initialises the driver and checks that it has a device. A success is remembered; a
// failure is not, since the driver may still be loading. Any thread may call it.
bool cuda_driver_load(struct error *error);

// Whether there is a libcuda at all. Starts no driver.
bool cuda_driver_exists(struct error *error);

// 0 until the driver has loaded.
int cuda_device_count(void);

// Calls a driver function, and names it and the driver's answer if it fails or is missing.
#define CUDA_CALL(error, name, ...) \
    (cu.name ? cuda_check(cu.name(__VA_ARGS__), #name, error) : cuda_lacks(#name, error))

bool cuda_check(CUresult result, const char *call, struct error *error);
bool cuda_lacks(const char *symbol, struct error *error);
