#include "picture/fence.h"

#include <errno.h>
#include <linux/dma-buf.h>
#include <xf86drm.h>

#include "base/io.h"
#include "base/watchdog.h"

bool fence_timed_out(struct error *error)
{
    error_set(error, "the desktop's fence did not signal within %d s",
              (int)(FENCE_TIMEOUT / SECOND));
    error->from_desktop = true;
    return false;
}

bool fence_wait(int fence, struct error *error)
{
    if (fence < 0)
        return true;
    watchdog_excuse(true);
    bool has_signalled = wait_readable(fence, FENCE_TIMEOUT);
    watchdog_excuse(false);
    return has_signalled || fence_timed_out(error);
}

bool fence_of_dmabuf(int dmabuf, int *fence, struct error *error)
{
    *fence = -1;
    if (wait_readable(dmabuf, 0))
        return true;
#ifdef DMA_BUF_IOCTL_EXPORT_SYNC_FILE
    struct dma_buf_export_sync_file writers = {.flags = DMA_BUF_SYNC_READ};
    if (drmIoctl(dmabuf, DMA_BUF_IOCTL_EXPORT_SYNC_FILE, &writers) == 0) {
        *fence = writers.fd;
        return true;
    }
#endif
    // Before Linux 6.0 only the CPU can wait. What is no dmabuf of the kernel's has no fence.
    struct dma_buf_sync nothing = {0};
    bool is_dmabuf = drmIoctl(dmabuf, DMA_BUF_IOCTL_SYNC, &nothing) < 0 && errno == EINVAL &&
                     lseek(dmabuf, 0, SEEK_END) > 0;
    return !is_dmabuf || fence_wait(dmabuf, error);
}
