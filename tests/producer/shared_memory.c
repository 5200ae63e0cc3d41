// Buffers that the consumer maps: our own memfds, or memory from the PipeWire server.
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fail.h"
#include "memory.h"

int memfd_create_mapped(size_t size, bool sealed, uint8_t **mapping)
{
    int fd = must(memfd_create("producer", MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd_create");
    must(ftruncate(fd, (off_t)size), "ftruncate");
    if (sealed)
        must(fcntl(fd, F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL), "F_ADD_SEALS");
    *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (*mapping == MAP_FAILED)
        fail("cannot map %zu bytes", size);
    memset(*mapping, JUNK_BYTE, size);
    return fd;
}

static void add_memfd(struct buffer *buffer)
{
    const struct layout *layout = &buffer->layout;
    uint8_t *mapping;
    int fd =
        memfd_create_mapped(layout->mapoffset + layout_size(layout), !layout->unsealed, &mapping);
    buffer_set_block(buffer, 0, SPA_DATA_MemFd, fd,
                     layout->maxsize ? layout->maxsize : layout_size(layout));
    buffer->pw->buffer->datas->mapoffset = layout->mapoffset;
    buffer->backing = mapping;
    buffer->canvas = mapping + layout->mapoffset + layout->offset;
    buffer->canvas_stride = layout->stride;
}

static void remove_memfd(struct buffer *buffer)
{
    munmap(buffer->backing, buffer->layout.mapoffset + layout_size(&buffer->layout));
    close((int)buffer->pw->buffer->datas->fd);
}

static void add_memptr(struct buffer *buffer)
{
    const struct spa_data *data = buffer->pw->buffer->datas;
    if (!data->data || data->maxsize < layout_size(&buffer->layout))
        fail("PipeWire gave %u bytes, too few for the picture", data->maxsize);
    memset(data->data, JUNK_BYTE, data->maxsize);
    buffer->canvas = (uint8_t *)data->data + buffer->layout.offset;
    buffer->canvas_stride = buffer->layout.stride;
}

const struct memory memfd_memory = {
    .name = "memfd",
    .type = SPA_DATA_MemFd,
    .add = add_memfd,
    .remove = remove_memfd,
};

const struct memory memptr_memory = {
    .name = "memptr",
    .type = SPA_DATA_MemPtr,
    .add = add_memptr,
};
