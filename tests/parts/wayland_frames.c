// Usage: wayland_frames SOCKET FILE
//
// Runs the Wayland source with no route behind it, and takes linear dmabufs where it can. Each
// frame replaces the file: the line "dmabuf" or "memory", and then its RGB bytes.
#include <drm_fourcc.h>
#include <err.h>
#include <sys/mman.h>

#include "base/text.h"
#include "capture/capture.h"
#include "picture/fence.h"

static void on_negotiate(UNUSED void *data, UNUSED uint64_t serial,
                         const struct dmabuf_kinds *offered, struct dmabuf_kinds *accepted)
{
    for (int format = 0; format < PIXEL_FORMAT_COUNT; format++) {
        if (modifiers_contain(&offered->formats[format], DRM_FORMAT_MOD_LINEAR))
            modifiers_add(&accepted->formats[format], DRM_FORMAT_MOD_LINEAR);
    }
}

static void write_rgb(FILE *file, const struct buffer *buffer, const uint8_t *pixels, size_t stride)
{
    const struct pixel_format_info *format = &pixel_formats[buffer->format];
    for (size_t y = 0; y < (size_t)buffer->height; y++) {
        const uint32_t *row = (const uint32_t *)(pixels + y * stride);
        for (int x = 0; x < buffer->width; x++) {
            fputc((uint8_t)(row[x] >> format->red_shift), file);
            fputc((uint8_t)(row[x] >> format->green_shift), file);
            fputc((uint8_t)(row[x] >> format->blue_shift), file);
        }
    }
}

static void write_dmabuf(FILE *file, const struct frame *frame)
{
    const struct buffer *buffer = frame->buffer;
    const struct dmabuf_plane *plane = buffer->planes;
    struct error error;
    if (buffer->modifier != DRM_FORMAT_MOD_LINEAR || buffer->plane_count != 1)
        errx(1, "the dmabuf is not of a kind that was accepted");
    if (!fence_wait(frame->fence, &error))
        errx(1, "%s", error.text);
    size_t size = plane->offset + (size_t)plane->stride * buffer->height;
    uint8_t *mapping = mmap(NULL, size, PROT_READ, MAP_SHARED, plane->fd, 0);
    if (mapping == MAP_FAILED)
        err(1, "mmap");
    write_rgb(file, buffer, mapping + plane->offset, plane->stride);
    munmap(mapping, size);
}

static void on_update(void *path, const struct capture_update *update)
{
    const struct frame *frame = update->frame;
    FILE *file = fopen(path, "w");
    if (!file)
        err(1, "fopen");
    fputs(frame->buffer->plane_count ? "dmabuf\n" : "memory\n", file);
    if (frame->buffer->plane_count)
        write_dmabuf(file, frame);
    else
        write_rgb(file, frame->buffer, frame->pixels, frame->stride);
    fclose(file);
}

static void on_forget(UNUSED void *data, UNUSED struct buffer *buffer)
{
}

static void on_waiting(UNUSED void *data, const char *reason)
{
    warnx("%s", reason);
}

static void on_lost(UNUSED void *data, const char *reason)
{
    errx(1, "%s", reason);
}

static void on_failed(void *data, const struct error *error)
{
    on_lost(data, error->text);
}

int main(int argc, char **argv)
{
    static const struct capture_events events = {.negotiate = on_negotiate,
                                                 .update = on_update,
                                                 .forget = on_forget,
                                                 .waiting = on_waiting,
                                                 .lost = on_lost,
                                                 .failed = on_failed};
    if (argc != 3)
        errx(2, "expected a socket and a file");
    pw_init(NULL, NULL);
    struct pw_main_loop *loop = pw_main_loop_new(NULL);
    struct capture_options options = {.target.kind = SOURCE_KIND_WAYLAND};
    struct error error;
    TEXT_COPY(options.target.display, argv[1]);
    if (!capture_create(pw_main_loop_get_loop(loop), &options, memfd_create("history", 0), &events,
                        argv[2], &error))
        on_failed(NULL, &error);
    return pw_main_loop_run(loop);
}
