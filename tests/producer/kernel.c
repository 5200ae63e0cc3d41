#include "kernel.h"

#include <fcntl.h>
#include <linux/udmabuf.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>
#include <xf86drm.h>

#include "fail.h"
#include "memory.h"

// libdrm does not install vgem's header.
struct vgem_attach {
    uint32_t handle, flags, fence, padding;
};
struct vgem_signal {
    uint32_t fence, flags;
};
enum {
    VGEM_ATTACH = 1,
    VGEM_SIGNAL = 2,
    VGEM_WRITE_FENCE = 1
};

enum {
    FIRST_RENDER_NODE = 128,
    RENDER_NODES = 8
};

int kernel_create_dmabuf(size_t size, uint8_t **mapping)
{
    int device = must(open("/dev/udmabuf", O_RDWR | O_CLOEXEC), "/dev/udmabuf");
    int pages = memfd_create_mapped(size, true, mapping);
    struct udmabuf_create request = {.memfd = pages, .flags = UDMABUF_FLAGS_CLOEXEC, .size = size};
    int dmabuf = must(ioctl(device, UDMABUF_CREATE, &request), "UDMABUF_CREATE");
    close(pages);
    close(device);
    return dmabuf;
}

static int open_render_node(bool (*suits)(int fd), const char *what)
{
    for (int i = 0; i < RENDER_NODES; i++) {
        char path[32];
        snprintf(path, sizeof(path), "/dev/dri/renderD%d", FIRST_RENDER_NODE + i);
        int fd = open(path, O_RDWR | O_CLOEXEC);
        if (fd < 0)
            continue;
        if (suits(fd))
            return fd;
        close(fd);
    }
    fail("no render node has %s", what);
}

static bool is_vgem(int fd)
{
    drmVersion *version = drmGetVersion(fd);
    bool found = version && strcmp(version->name, "vgem") == 0;
    drmFreeVersion(version);
    return found;
}

static bool has_timelines(int fd)
{
    uint64_t value = 0;
    return drmGetCap(fd, DRM_CAP_SYNCOBJ_TIMELINE, &value) == 0 && value;
}

static int vgem(void)
{
    static int fd = -1;
    if (fd < 0)
        fd = open_render_node(is_vgem, "vgem's fences");
    return fd;
}

int kernel_timeline_device(void)
{
    static int fd = -1;
    if (fd < 0)
        fd = open_render_node(has_timelines, "syncobj timelines");
    return fd;
}

uint32_t kernel_attach_fence(int dmabuf)
{
    // vgem refuses a buffer that still has a reader's fence on it.
    must(poll(&(struct pollfd){.fd = dmabuf, .events = POLLOUT}, 1, -1), "poll");
    struct vgem_attach attach = {.flags = VGEM_WRITE_FENCE};
    must(drmPrimeFDToHandle(vgem(), dmabuf, &attach.handle), "drmPrimeFDToHandle");
    must(drmCommandWriteRead(vgem(), VGEM_ATTACH, &attach, sizeof(attach)), "attaching a fence");
    drmCloseBufferHandle(vgem(), attach.handle);
    return attach.fence;
}

void kernel_signal_fence(uint32_t fence)
{
    struct vgem_signal signal = {.fence = fence};
    must(drmCommandWrite(vgem(), VGEM_SIGNAL, &signal, sizeof(signal)), "signalling a fence");
}
