#include "capture/pipewire/sync.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <xf86drm.h>

#include "picture/fence.h"

#if HAVE_EXPLICIT_SYNC
int sync_open_device(void)
{
    glob_t nodes = {0};
    int device = -1;
    glob(DRM_DIR_NAME "/renderD*", 0, NULL, &nodes);
    for (size_t i = 0; i < nodes.gl_pathc && device < 0; i++) {
        uint64_t capable = 0;
        device = open(nodes.gl_pathv[i], O_RDWR | O_CLOEXEC);
        if (device >= 0 && (drmGetCap(device, DRM_CAP_SYNCOBJ_TIMELINE, &capable) || !capable))
            close_fd(&device);
    }
    globfree(&nodes);
    return device;
}

static struct spa_meta_sync_timeline *points_of(const struct spa_buffer *buffer)
{
    return spa_buffer_find_meta_data(buffer, SPA_META_SyncTimeline,
                                     sizeof(struct spa_meta_sync_timeline));
}

bool buffer_sync_init(struct buffer_sync *sync, int device, const struct spa_buffer *buffer)
{
    if (!points_of(buffer) || buffer->n_datas < 3)
        return true;
    const struct spa_data *timelines = &buffer->datas[buffer->n_datas - 2];
    if (timelines[0].type != SPA_DATA_SyncObj || timelines[1].type != SPA_DATA_SyncObj)
        return true;
    return drmSyncobjFDToHandle(device, (int)timelines[0].fd, &sync->acquire) == 0 &&
           drmSyncobjFDToHandle(device, (int)timelines[1].fd, &sync->release) == 0 &&
           drmSyncobjCreate(device, 0, &sync->scratch) == 0;
}

bool buffer_sync_acquire(const struct buffer_sync *sync, int device,
                         const struct spa_buffer *buffer, int *fence, struct error *error)
{
    if (!sync->acquire)
        return fence_of_dmabuf((int)buffer->datas[0].fd, fence, error);

    // This waits only until the desktop has submitted its drawing, which it mostly has long since.
    uint32_t timeline = sync->acquire;
    uint64_t point = points_of(buffer)->acquire_point;
    int result = drmSyncobjTimelineWait(
        device, &timeline, &point, 1, clock_now() + FENCE_TIMEOUT,
        DRM_SYNCOBJ_WAIT_FLAGS_WAIT_AVAILABLE | DRM_SYNCOBJ_WAIT_FLAGS_WAIT_FOR_SUBMIT, NULL);
    if (result == -ETIME)
        return fence_timed_out(error);
    if (result == 0 && drmSyncobjTransfer(device, sync->scratch, 0, timeline, point, 0) == 0 &&
        drmSyncobjExportSyncFile(device, sync->scratch, fence) == 0)
        return true;
    error_set(error, "cannot wait for the desktop's acquire point: %s", strerror(errno));
    error->from_desktop = true;
    return false;
}

void buffer_sync_release(struct buffer_sync *sync, int device, const struct spa_buffer *buffer)
{
    if (!sync->release)
        return;
    // A buffer with only a cursor in it may still carry the point of its last picture.
    uint64_t point = points_of(buffer)->release_point;
    if (point > sync->released && drmSyncobjTimelineSignal(device, &sync->release, &point, 1) == 0)
        sync->released = point;
}
#else
int sync_open_device(void)
{
    return -1;
}

bool buffer_sync_init(UNUSED struct buffer_sync *sync, UNUSED int device,
                      UNUSED const struct spa_buffer *buffer)
{
    return true;
}

bool buffer_sync_acquire(UNUSED const struct buffer_sync *sync, UNUSED int device,
                         const struct spa_buffer *buffer, int *fence, struct error *error)
{
    return fence_of_dmabuf((int)buffer->datas[0].fd, fence, error);
}

void buffer_sync_release(UNUSED struct buffer_sync *sync, UNUSED int device,
                         UNUSED const struct spa_buffer *buffer)
{
}
#endif

void buffer_sync_finish(struct buffer_sync *sync, int device)
{
    const uint32_t handles[] = {sync->acquire, sync->release, sync->scratch};
    for (size_t i = 0; i < ARRAY_SIZE(handles); i++) {
        if (handles[i])
            drmSyncobjDestroy(device, handles[i]);
    }
}
