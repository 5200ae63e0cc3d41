// Real linear dmabufs, and descriptors that only claim to be such.
#include <drm_fourcc.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fail.h"
#include "kernel.h"
#include "memory.h"

static size_t whole_pages(const struct layout *layout)
{
    return SPA_ROUND_UP_N((size_t)layout_size(layout), (size_t)sysconf(_SC_PAGESIZE));
}

static size_t list_modifiers(const struct layout *layout, uint64_t modifiers[MAX_MODIFIERS])
{
    (void)layout;
    modifiers[0] = DRM_FORMAT_MOD_LINEAR;
    return 1;
}

// The canvas is a copy, so that the buffer can be wrong for a while.
static void add_descriptor(struct buffer *buffer, int fd)
{
    buffer_set_block(buffer, 0, SPA_DATA_DmaBuf, fd, whole_pages(&buffer->layout));
    buffer->canvas_stride = (size_t)buffer->layout.width * 4;
    buffer->canvas = allocate(buffer->canvas_stride * buffer->layout.height);
}

static void remove_descriptor(struct buffer *buffer)
{
    if (buffer->backing)
        munmap(buffer->backing, whole_pages(&buffer->layout));
    close((int)buffer->pw->buffer->datas->fd);
    free(buffer->canvas);
}

static void add_udmabuf(struct buffer *buffer)
{
    uint8_t *mapping;
    add_descriptor(buffer, kernel_create_dmabuf(whole_pages(&buffer->layout), &mapping));
    buffer->backing = mapping;
}

static void publish(struct buffer *buffer, const struct area *areas, size_t count)
{
    (void)areas, (void)count;
    const struct layout *layout = &buffer->layout;
    uint8_t *rows = (uint8_t *)buffer->backing + layout->offset;
    for (int y = 0; y < layout->height; y++)
        memcpy(rows + y * layout->stride, buffer->canvas + y * buffer->canvas_stride,
               buffer->canvas_stride);
}

static void spoil(struct buffer *buffer)
{
    memset(buffer->backing, JUNK_BYTE, layout_size(&buffer->layout));
}

// No driver can import a pipe.
static void add_pipe(struct buffer *buffer)
{
    int ends[2];
    must(pipe2(ends, O_CLOEXEC), "pipe2");
    close(ends[1]);
    add_descriptor(buffer, ends[0]);
}

const struct memory udmabuf_memory = {
    .name = "udmabuf",
    .type = SPA_DATA_DmaBuf,
    .list_modifiers = list_modifiers,
    .add = add_udmabuf,
    .remove = remove_descriptor,
    .publish = publish,
    .spoil = spoil,
};

const struct memory unimportable_memory = {
    .name = "unimportable",
    .type = SPA_DATA_DmaBuf,
    .list_modifiers = list_modifiers,
    .add = add_pipe,
    .remove = remove_descriptor,
};
