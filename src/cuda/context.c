#include "cuda/context.h"

#include <string.h>

static bool find_device(struct cuda *cuda, const struct gpu_choice *gpu, struct error *error)
{
    int count = cuda_device_count();
    for (int index = 0; index < count; index++) {
        CUuuid uuid;
        if (!CUDA_CALL(error, cuDeviceGet, &cuda->device, index) ||
            !CUDA_CALL(error, cuDeviceGetUuid, &uuid, cuda->device))
            return false;
        memcpy(cuda->uuid, uuid.bytes, sizeof cuda->uuid);
        if (gpu_is_chosen(gpu, index, cuda->uuid))
            return CUDA_CALL(error, cuDeviceGetName, cuda->name, sizeof cuda->name, cuda->device);
    }
    return fail(error, "[video] gpu names none of CUDA's %d devices: see nvidia-smi -L", count);
}

static bool open_context(struct cuda *cuda, struct error *error)
{
    int lowest = 0, highest = 0;
    cuda->holders = NEW(atomic_int);
    *cuda->holders = 1;
    // Without blocking sync, every wait would spin a core.
    return CUDA_CALL(error, cuCtxCreate, &cuda->context, CU_CTX_SCHED_BLOCKING_SYNC,
                     cuda->device) &&
           CUDA_CALL(error, cuCtxGetStreamPriorityRange, &lowest, &highest) &&
           CUDA_CALL(error, cuStreamCreateWithPriority, &cuda->stream, CU_STREAM_NON_BLOCKING,
                     highest) &&
           CUDA_CALL(error, cuStreamCreateWithPriority, &cuda->output_stream,
                     CU_STREAM_NON_BLOCKING, highest);
}

static void close_context(const struct cuda *cuda)
{
    if (cuda->context)
        cu.cuCtxSetCurrent(cuda->context);
    if (cuda->stream)
        cu.cuStreamDestroy(cuda->stream);
    if (cuda->output_stream)
        cu.cuStreamDestroy(cuda->output_stream);
    if (cuda->context)
        cu.cuCtxDestroy(cuda->context);
    free(cuda->holders);
}

static void let_go(const struct cuda *cuda)
{
    if (--*cuda->holders == 0)
        close_context(cuda);
    else
        cu.cuCtxSetCurrent(NULL);
}

struct cuda *cuda_create(const struct gpu_choice *gpu, struct error *error)
{
    struct cuda *cuda = NEW(struct cuda);
    if (cuda_driver_load(error) && find_device(cuda, gpu, error) && open_context(cuda, error))
        return cuda;
    cuda_destroy(cuda);
    return NULL;
}

struct cuda *cuda_hold(const struct cuda *cuda)
{
    struct cuda *hold = NEW(struct cuda);
    *hold = *cuda;
    ++*hold->holders;
    return hold;
}

void cuda_destroy(struct cuda *cuda)
{
    if (cuda && cuda->holders)
        let_go(cuda);
    free(cuda);
}

bool cuda_move_behind(struct cuda *cuda, struct error *error)
{
    // The new one comes first, or it would get the old one's place.
    struct cuda old = *cuda;
    cuda->stream = cuda->output_stream = NULL;
    cuda->context = NULL;
    bool opened = open_context(cuda, error);
    let_go(opened ? &old : cuda);
    if (!opened)
        *cuda = old;
    struct error ignored;
    return cuda_enter(cuda, opened ? error : &ignored) && opened;
}

bool cuda_enter(const struct cuda *cuda, struct error *error)
{
    return CUDA_CALL(error, cuCtxSetCurrent, cuda->context);
}
