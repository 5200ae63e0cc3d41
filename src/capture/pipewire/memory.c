#include "capture/pipewire/memory.h"

#include <drm_fourcc.h>
#include <sys/mman.h>
#include <sys/stat.h>

// PipeWire would map it for us, but without a look at how large the file really is.
static void map_file(struct buffer_memory *memory, const struct spa_data *data)
{
    struct stat file;
    if (fstat((int)data->fd, &file) < 0 || (off_t)data->mapoffset + data->maxsize > file.st_size)
        return;
    size_t page = sysconf(_SC_PAGESIZE), lead = data->mapoffset % page;
    size_t size = (lead + data->maxsize + page - 1) / page * page;
    void *mapping =
        mmap(NULL, size, PROT_READ, MAP_SHARED, (int)data->fd, (off_t)(data->mapoffset - lead));
    if (mapping == MAP_FAILED)
        return;
    memory->buffer.mapping = mapping;
    memory->buffer.mapping_size = size;
    memory->start = (const uint8_t *)mapping + lead;
}

void buffer_memory_init(struct buffer_memory *memory, const struct spa_buffer *buffer,
                        const struct stream_format *format)
{
    *memory = (struct buffer_memory){.buffer = {format->format, format->width, format->height,
                                                format->matrix, .modifier = format->modifier}};
    if (buffer->n_datas == 0)
        return;
    const struct spa_data *data = buffer->datas;
    memory->size = data->maxsize;
    if (data->type == SPA_DATA_MemPtr) {
        memory->start = data->data;
    } else if (data->type == SPA_DATA_MemFd) {
        map_file(memory, data);
    } else if (data->type == SPA_DATA_DmaBuf && format->dmabuf) {
        int *count = &memory->buffer.plane_count;
        while (*count < min_int((int)buffer->n_datas, DMABUF_PLANES) &&
               data[*count].type == SPA_DATA_DmaBuf)
            ++*count;
        off_t size = lseek((int)data->fd, 0, SEEK_END);
        memory->size = size > 0 ? size : 0;
    }
}

void buffer_memory_finish(struct buffer_memory *memory)
{
    if (memory->buffer.mapping)
        munmap(memory->buffer.mapping, memory->buffer.mapping_size);
}

// From the first pixel to the end of the last; -1 when the rows would overlap.
static int64_t picture_size(const struct buffer *buffer, int64_t stride)
{
    int64_t row_size = (int64_t)buffer->width * PIXEL_BYTES;
    return stride < row_size ? -1 : stride * (buffer->height - 1) + row_size;
}

const char *buffer_memory_locate(const struct buffer_memory *memory,
                                 const struct spa_buffer *buffer, struct frame *frame)
{
    if (!memory->start)
        return "a buffer whose memory is smaller than it says, or cannot be mapped";
    struct spa_chunk chunk = *buffer->datas[0].chunk;
    frame->stride = chunk.stride ? chunk.stride : memory->buffer.width * PIXEL_BYTES;
    int64_t size = picture_size(&memory->buffer, frame->stride);
    if (size < 0 || size > chunk.size || (uint64_t)chunk.offset + chunk.size > memory->size)
        return "a buffer whose offset, size or stride points outside its memory";
    frame->pixels = memory->start + chunk.offset;
    return NULL;
}

const char *buffer_memory_planes(const struct buffer_memory *memory,
                                 const struct spa_buffer *buffer,
                                 struct dmabuf_plane planes[DMABUF_PLANES])
{
    for (int i = 0; i < memory->buffer.plane_count; i++) {
        const struct spa_data *data = &buffer->datas[i];
        planes[i] = (struct dmabuf_plane){(int)data->fd, data->mapoffset + data->chunk->offset,
                                          (uint32_t)data->chunk->stride};
    }
    // Only the driver knows how much a tiled layout needs, so that is checked at the import.
    int64_t size = memory->buffer.modifier == DRM_FORMAT_MOD_LINEAR
                       ? picture_size(&memory->buffer, (int32_t)planes[0].stride)
                       : 1;
    if (size < 0 || (memory->size && (uint64_t)planes[0].offset + size > memory->size))
        return "a dmabuf whose offset or stride points outside its memory";
    return NULL;
}
