// Initialisation, devices, contexts and the names of errors.
#include "cuda.h"

#include <stdio.h>
#include <string.h>

#define CONTEXT "context"

static const struct error {
    int code;
    bool ruins_context;
    const char *name;
} errors[] = {
    {0, false, "CUDA_SUCCESS"},
    {INVALID_VALUE, false, "CUDA_ERROR_INVALID_VALUE"},
    {2, false, "CUDA_ERROR_OUT_OF_MEMORY"},
    {34, false, "CUDA_ERROR_STUB_LIBRARY"},
    {100, false, "CUDA_ERROR_NO_DEVICE"},
    {INVALID_DEVICE, false, "CUDA_ERROR_INVALID_DEVICE"},
    {222, false, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION"},
    {INVALID_HANDLE, false, "CUDA_ERROR_INVALID_HANDLE"},
    {NOT_FOUND, false, "CUDA_ERROR_NOT_FOUND"},
    {600, false, "CUDA_ERROR_NOT_READY"},
    {700, true, "CUDA_ERROR_ILLEGAL_ADDRESS"},
    {702, true, "CUDA_ERROR_LAUNCH_TIMEOUT"},
    {ALREADY_PINNED, false, "CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED"},
    {719, true, "CUDA_ERROR_LAUNCH_FAILED"},
    {NOT_SUPPORTED, false, "CUDA_ERROR_NOT_SUPPORTED"},
    {803, false, "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH"},
    {999, true, "CUDA_ERROR_UNKNOWN"},
};

static bool initialised;
static int lasting_error;
static _Thread_local CUcontext stack[8];
static _Thread_local size_t depth;

// Opens a call that needs cuInit but no context, and returns from it if it is to fail.
#define DRIVER_CALL()                                 \
    STRICT_CALL();                                    \
    REQUIRE(initialised, "cuInit has not succeeded"); \
    if (fault)                                        \
    return fault

static const struct error *find_error(int code)
{
    for (size_t i = 0; i < COUNT(errors); i++)
        if (errors[i].code == code)
            return &errors[i];
    return NULL;
}

static CUresult name_error(CUresult code, const char **name)
{
    const struct error *error = find_error(code);
    *name = error ? error->name : NULL;
    return error ? CUDA_SUCCESS : (CUresult)INVALID_VALUE;
}

EXPORT CUresult cuGetErrorName(CUresult code, const char **name)
{
    return name_error(code, name);
}

EXPORT CUresult cuGetErrorString(CUresult code, const char **text)
{
    return name_error(code, text);
}

CUresult context_error(int fault)
{
    const struct error *error = find_error(fault);
    if (error && error->ruins_context)
        lasting_error = fault;
    return fault ? fault : lasting_error;
}

EXPORT CUresult cuInit(unsigned flags)
{
    STRICT_CALL();
    REQUIRE(flags == 0, "the flags must be 0");
    initialised |= !fault;
    return fault;
}

static int device_count(void)
{
    return strict_setting("STANDIN_CUDA_DEVICES", 1);
}

// A device is not its ordinal, to catch a client that skips cuDeviceGet.
#define FIRST_DEVICE 100

static int ordinal_of(CUdevice device)
{
    REQUIRE(device >= FIRST_DEVICE && device < FIRST_DEVICE + device_count(), "%d is no device",
            device);
    strict_note("ordinal=%d", device - FIRST_DEVICE);
    return device - FIRST_DEVICE;
}

EXPORT CUresult cuDeviceGetCount(int *count)
{
    DRIVER_CALL();
    *count = device_count();
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    DRIVER_CALL();
    if (ordinal < 0 || ordinal >= device_count())
        return (CUresult)INVALID_DEVICE;
    *device = FIRST_DEVICE + ordinal;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceGetName(char *name, int size, CUdevice device)
{
    DRIVER_CALL();
    snprintf(name, size, "Stand-in GPU %d", ordinal_of(device));
    return CUDA_SUCCESS;
}

// abababab-abab-abab-abab-ababababab00, with the ordinal last.
EXPORT CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice device)
{
    DRIVER_CALL();
    memset(uuid->bytes, 0xab, sizeof uuid->bytes);
    uuid->bytes[15] = (char)ordinal_of(device);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice device)
{
    DRIVER_CALL();
    ordinal_of(device);
    *major = 7;
    *minor = 5;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    DRIVER_CALL();
    ordinal_of(device);
    if (attribute != CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT)
        return (CUresult)NOT_SUPPORTED;
    *value = 512;
    return CUDA_SUCCESS;
}

CUcontext context_current(void)
{
    REQUIRE(depth > 0, "this thread has no current context");
    return handle_check(CONTEXT, stack[depth - 1], NULL);
}

static void push(CUcontext context)
{
    REQUIRE(depth < COUNT(stack), "contexts are pushed and never popped");
    stack[depth++] = handle_check(CONTEXT, context, NULL);
}

EXPORT CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device)
{
    DRIVER_CALL();
    ordinal_of(device);
    strict_note("flags=%u", flags);
    if (lasting_error)
        return lasting_error;
    *context = handle_create(CONTEXT, sizeof **context, NULL);
    default_stream_create(*context);
    push(*context);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxDestroy_v2(CUcontext context)
{
    STRICT_CALL();
    default_stream_destroy(handle_check(CONTEXT, context, NULL));
    if (depth > 0 && stack[depth - 1] == context)
        depth--;
    handle_destroy(context);
    return fault;
}

EXPORT CUresult cuCtxPushCurrent_v2(CUcontext context)
{
    DRIVER_CALL();
    push(context);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxPopCurrent_v2(CUcontext *context)
{
    DRIVER_CALL();
    CUcontext popped = context_current();
    depth--;
    if (context)
        *context = popped;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxSetCurrent(CUcontext context)
{
    DRIVER_CALL();
    if (depth > 0)
        depth--;
    if (context)
        push(context);
    return CUDA_SUCCESS;
}

EXPORT CUresult cuCtxGetCurrent(CUcontext *context)
{
    DRIVER_CALL();
    *context = depth > 0 ? stack[depth - 1] : NULL;
    return CUDA_SUCCESS;
}
