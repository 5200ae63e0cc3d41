#include "engine/share/pool.h"

#include <errno.h>
#include <linux/dma-buf.h>
#include <sys/mman.h>
#include <xf86drm.h>

// The driver exports whole blocks of this size. A smaller buffer would bring its neighbours along.
enum {
    IPC_BLOCK = 2 << 20
};

// Takes the hold on `cuda`.
static bool move_into(struct pool *pool, struct cuda *cuda, struct error *error)
{
    pool_finish(pool);
    pool->cuda = cuda;
    return cuda_enter(cuda, error) &&
           CUDA_CALL(error, cuStreamCreateWithPriority, &pool->stream, CU_STREAM_NON_BLOCKING, 0);
}

bool pool_follow(struct pool *pool, const struct cuda *cuda, struct error *error)
{
    return !cuda || (pool->cuda && pool->cuda->context == cuda->context) ||
           move_into(pool, cuda_hold(cuda), error);
}

bool pool_open(struct pool *pool, const struct gpu_choice *gpu, struct error *error)
{
    struct cuda *cuda = cuda_create(gpu, error);
    return cuda && move_into(pool, cuda, error);
}

void pool_finish(struct pool *pool)
{
    struct error ignored;
    if (pool->stream && cuda_enter(pool->cuda, &ignored))
        cu.cuStreamDestroy(pool->stream);
    cuda_destroy(pool->cuda);
    *pool = (struct pool){0};
}

static size_t size_for(const struct slot_layout *layout)
{
    return (layout_size(layout) + IPC_BLOCK - 1) / IPC_BLOCK * IPC_BLOCK;
}

bool pool_buffer_fits(const struct pool_buffer *buffer, const struct pool *pool,
                      const struct slot_layout *layout)
{
    return buffer->size == size_for(layout) && buffer->cuda->context == pool->cuda->context;
}

bool pool_buffer_init(struct pool_buffer *buffer, const struct pool *pool,
                      const struct slot_layout *layout, struct error *error)
{
    *buffer = (struct pool_buffer){cuda_hold(pool->cuda), .size = size_for(layout)};
    if (cuda_enter(buffer->cuda, error) &&
        CUDA_CALL(error, cuMemAlloc, &buffer->memory, buffer->size) &&
        CUDA_CALL(error, cuIpcGetMemHandle, &buffer->handle, buffer->memory))
        return true;
    pool_buffer_finish(buffer);
    return false;
}

void pool_buffer_finish(struct pool_buffer *buffer)
{
    struct error ignored;
    if (buffer->memory && cuda_enter(buffer->cuda, &ignored))
        cuda_free(&buffer->memory);
    cuda_destroy(buffer->cuda);
    *buffer = (struct pool_buffer){0};
}

static bool fill(const struct pool *pool, const struct slot *slot, const CUdeviceptr *targets,
                 int count, struct error *error)
{
    int pitch = slot->layout.pitch;
    struct rect all = {0, 0, pitch, layout_total_rows(&slot->layout)};
    struct cuda_surface from = cuda_slot_surface(slot);
    if (!cuda_enter(pool->cuda, error) ||
        (slot->ready && !CUDA_CALL(error, cuStreamWaitEvent, pool->stream, slot->ready, 0)))
        return false;
    for (int i = 0; i < count; i++) {
        struct cuda_surface to = {.device = targets[i], .pitch = pitch};
        if (!cuda_copy(pool->stream, to, from, all, error))
            return false;
        from = to; // so that a picture crosses the bus once at most
    }
    return CUDA_CALL(error, cuStreamSynchronize, pool->stream);
}

static void sync_dmabuf(int dmabuf, uint64_t when)
{
    drmIoctl(dmabuf, DMA_BUF_IOCTL_SYNC, &(struct dma_buf_sync){when | DMA_BUF_SYNC_READ});
}

// It is another GPU's, and CUDA imports no dmabuf, so the way leads through the CPU.
static bool fill_from_dmabuf(const struct pool *pool, const struct slot *slot,
                             const CUdeviceptr *targets, int count, struct error *error)
{
    struct slot mapped = {SLOT_HOST, slot->layout};
    mapped.host = mmap(NULL, slot->dmabuf_size, PROT_READ, MAP_SHARED, slot->dmabuf, 0);
    if (mapped.host == MAP_FAILED)
        return fail(error,
                    "the encoder's GPU does not let the CPU read its pictures (%s): set "
                    "[video] route = cpu",
                    strerror(errno));
    sync_dmabuf(slot->dmabuf, DMA_BUF_SYNC_START);
    bool filled = fill(pool, &mapped, targets, count, error);
    sync_dmabuf(slot->dmabuf, DMA_BUF_SYNC_END);
    munmap(mapped.host, slot->dmabuf_size);
    return filled;
}

bool pool_fill(const struct pool *pool, const struct slot *slot, const CUdeviceptr *targets,
               int count, struct error *error)
{
    return slot->memory == SLOT_DMABUF ? fill_from_dmabuf(pool, slot, targets, count, error)
                                       : fill(pool, slot, targets, count, error);
}
