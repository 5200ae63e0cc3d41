#include "sync.h"

#include <linux/dma-buf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <xf86drm.h>

#include "fail.h"
#include "kernel.h"

// The timelines follow the picture's data block. Their points differ, so that a consumer which
// mixes them up is caught.
enum {
    ACQUIRE,
    RELEASE,
    RELEASE_LEAD = 1000
};

#if HAVE_EXPLICIT_SYNC
static struct spa_meta_sync_timeline *find_points(const struct buffer *buffer)
{
    return spa_buffer_find_meta_data(buffer->pw->buffer, SPA_META_SyncTimeline,
                                     sizeof(struct spa_meta_sync_timeline));
}

void sync_add(struct buffer *buffer)
{
    if (!find_points(buffer))
        return;
    if (buffer->pw->buffer->n_datas != 3)
        fail("explicit sync was negotiated without its two data blocks");
    int device = kernel_timeline_device();
    for (int i = ACQUIRE; i <= RELEASE; i++) {
        int fd;
        must(drmSyncobjCreate(device, 0, &buffer->timelines[i]), "drmSyncobjCreate");
        must(drmSyncobjHandleToFD(device, buffer->timelines[i], &fd), "drmSyncobjHandleToFD");
        buffer_set_block(buffer, 1 + i, SPA_DATA_SyncObj, fd, 0);
    }
}

static void advance_points(struct buffer *buffer)
{
    buffer->point++;
    *find_points(buffer) = (struct spa_meta_sync_timeline){
        .acquire_point = buffer->point, .release_point = buffer->point + RELEASE_LEAD};
}
#else
void sync_add(struct buffer *buffer)
{
    (void)buffer;
}

static void advance_points(struct buffer *buffer)
{
    (void)buffer;
}
#endif

void sync_remove(struct buffer *buffer)
{
    for (int i = ACQUIRE; i <= RELEASE && buffer->timelines[i]; i++) {
        drmSyncobjDestroy(kernel_timeline_device(), buffer->timelines[i]);
        close((int)buffer->pw->buffer->datas[1 + i].fd);
    }
}

static void signal_acquire_point(struct buffer *buffer)
{
    must(drmSyncobjTimelineSignal(kernel_timeline_device(), &buffer->timelines[ACQUIRE],
                                  &buffer->point, 1),
         "drmSyncobjTimelineSignal");
}

// The fence is made on a dmabuf of its own. On the picture's, implicit sync would see it too.
static void fence_acquire_point(struct buffer *buffer)
{
    uint8_t *mapping;
    size_t size = sysconf(_SC_PAGESIZE);
    int dmabuf = kernel_create_dmabuf(size, &mapping);
    buffer->fence = kernel_attach_fence(dmabuf);
    struct dma_buf_export_sync_file file = {.flags = DMA_BUF_SYNC_READ};
    must(ioctl(dmabuf, DMA_BUF_IOCTL_EXPORT_SYNC_FILE, &file), "DMA_BUF_IOCTL_EXPORT_SYNC_FILE");

    int device = kernel_timeline_device();
    uint32_t carrier;
    must(drmSyncobjCreate(device, 0, &carrier), "drmSyncobjCreate");
    must(drmSyncobjImportSyncFile(device, carrier, file.fd), "drmSyncobjImportSyncFile");
    must(drmSyncobjTransfer(device, buffer->timelines[ACQUIRE], buffer->point, carrier, 0, 0),
         "drmSyncobjTransfer");
    drmSyncobjDestroy(device, carrier);
    close(file.fd);
    close(dmabuf);
    munmap(mapping, size);
}

void sync_submit(struct buffer *buffer, enum hold hold)
{
    bool explicit = buffer->timelines[ACQUIRE];
    if ((hold != HOLD_NONE && !buffer->memory->spoil) || (hold == HOLD_POINT && !explicit))
        fail("a %s buffer cannot be held in that way", buffer->memory->name);
    buffer->held = hold != HOLD_NONE;
    buffer->fence = 0;
    if (buffer->held)
        buffer->memory->spoil(buffer);
    if (explicit)
        advance_points(buffer);

    if (explicit && hold == HOLD_NONE)
        signal_acquire_point(buffer);
    else if (explicit && hold == HOLD_FENCE)
        fence_acquire_point(buffer);
    else if (hold == HOLD_FENCE)
        buffer->fence = kernel_attach_fence((int)buffer->pw->buffer->datas->fd);
}

void sync_complete(struct buffer *buffer)
{
    struct area whole = {0, 0, buffer->layout.width, buffer->layout.height};
    buffer->memory->publish(buffer, &whole, 1);
    if (buffer->fence)
        kernel_signal_fence(buffer->fence);
    else
        signal_acquire_point(buffer);
    buffer->held = false;
}

bool sync_released(const struct buffer *buffer)
{
    if (!buffer->point)
        return true;
    uint32_t timeline = buffer->timelines[RELEASE];
    uint64_t reached;
    must(drmSyncobjQuery(kernel_timeline_device(), &timeline, &reached, 1), "drmSyncobjQuery");
    if (reached > buffer->point + RELEASE_LEAD)
        fail("the consumer signalled a release point that it was not given");
    return reached == buffer->point + RELEASE_LEAD;
}
