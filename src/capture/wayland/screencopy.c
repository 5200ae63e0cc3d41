// wlr-screencopy. Each frame tells what buffer it takes, but of a dmabuf only the format: the
// device and the modifiers come from linux-dmabuf's feedback.
#include "capture/wayland/copier.h"

#include <capture-protocol.h>
#include <linux-dmabuf-unstable-v1-protocol.h>
#include <sys/mman.h>

enum {
    FLAG_Y_INVERT = 1
};

struct table_row {
    uint32_t format, padding;
    uint64_t modifier;
};

struct screencopy {
    struct copier_setup setup;
    struct zwlr_screencopy_manager_v1 *manager;

    struct zwp_linux_dmabuf_feedback_v1 *feedback; // until it is complete
    const struct table_row *table;
    size_t table_size;
    struct buffer_offer importable;

    struct zwlr_screencopy_frame_v1 *frame;
    struct buffer_offer offer;
    struct copy copy;
    bool has_copied;
};

static void drop_table(struct screencopy *copier)
{
    if (copier->table)
        munmap((void *)copier->table, copier->table_size);
    copier->table = NULL;
    copier->table_size = 0;
}

static void end_feedback(void *data, UNUSED struct zwp_linux_dmabuf_feedback_v1 *feedback)
{
    struct screencopy *copier = data;
    if (copier->feedback)
        zwp_linux_dmabuf_feedback_v1_destroy(copier->feedback);
    copier->feedback = NULL;
    drop_table(copier);
}

static void on_table(void *data, UNUSED struct zwp_linux_dmabuf_feedback_v1 *feedback, int32_t fd,
                     uint32_t size)
{
    struct screencopy *copier = data;
    drop_table(copier);
    void *table = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    close(fd);
    if (table != MAP_FAILED) {
        copier->table = table;
        copier->table_size = size;
    }
}

static void on_main_device(void *data, UNUSED struct zwp_linux_dmabuf_feedback_v1 *feedback,
                           struct wl_array *device)
{
    offer_set_device(&((struct screencopy *)data)->importable, device);
}

static void on_tranche_done(UNUSED void *data, UNUSED struct zwp_linux_dmabuf_feedback_v1 *feedback)
{
}

static void on_tranche_device(UNUSED void *data,
                              UNUSED struct zwp_linux_dmabuf_feedback_v1 *feedback,
                              UNUSED struct wl_array *device)
{
}

static void on_tranche_formats(void *data, UNUSED struct zwp_linux_dmabuf_feedback_v1 *feedback,
                               struct wl_array *list)
{
    struct screencopy *copier = data;
    const uint16_t *rows = list->data;
    for (size_t i = 0; i < list->size / sizeof *rows; i++) {
        if (rows[i] < copier->table_size / sizeof *copier->table)
            offer_add_dmabuf(&copier->importable, copier->table[rows[i]].format,
                             copier->table[rows[i]].modifier);
    }
}

static void on_tranche_flags(UNUSED void *data,
                             UNUSED struct zwp_linux_dmabuf_feedback_v1 *feedback,
                             UNUSED uint32_t flags)
{
}

// The answer comes before that to any later request.
static void ask_for_feedback(struct screencopy *copier)
{
    static const struct zwp_linux_dmabuf_feedback_v1_listener listener = {
        end_feedback,      on_table,           on_main_device,  on_tranche_done,
        on_tranche_device, on_tranche_formats, on_tranche_flags};
    const struct wl_interface *interface = &zwp_linux_dmabuf_v1_interface;
    uint32_t version = ZWP_LINUX_DMABUF_V1_GET_DEFAULT_FEEDBACK_SINCE_VERSION;
    if (wayland_version(copier->setup.display, interface->name) < version)
        return;
    struct zwp_linux_dmabuf_v1 *dmabufs = wayland_bind(copier->setup.display, interface, version);
    copier->feedback = zwp_linux_dmabuf_v1_get_default_feedback(dmabufs);
    zwp_linux_dmabuf_feedback_v1_add_listener(copier->feedback, &listener, copier);
    zwp_linux_dmabuf_v1_destroy(dmabufs);
}

static void on_buffer(void *data, UNUSED struct zwlr_screencopy_frame_v1 *frame, uint32_t format,
                      uint32_t width, uint32_t height, uint32_t stride)
{
    struct buffer_offer *offer = &((struct screencopy *)data)->offer;
    offer->width = (int)width;
    offer->height = (int)height;
    offer->stride = (int)stride;
    offer_add_memory(offer, format);
}

static void on_dmabuf(void *data, UNUSED struct zwlr_screencopy_frame_v1 *frame,
                      uint32_t drm_format, uint32_t width, uint32_t height)
{
    struct screencopy *copier = data;
    struct buffer_offer *offer = &copier->offer;
    offer->width = (int)width;
    offer->height = (int)height;
    offer->device = copier->importable.device;
    for (int format = 0; format < PIXEL_FORMAT_COUNT; format++) {
        if (pixel_formats[format].drm == drm_format)
            offer->dmabufs.formats[format] = copier->importable.dmabufs.formats[format];
    }
}

static void on_buffer_done(void *data, UNUSED struct zwlr_screencopy_frame_v1 *frame)
{
    struct screencopy *copier = data;
    copier->setup.events->offered(copier->setup.data, &copier->offer);
}

static void on_flags(void *data, UNUSED struct zwlr_screencopy_frame_v1 *frame, uint32_t flags)
{
    struct screencopy *copier = data;
    if (flags & FLAG_Y_INVERT)
        copier->copy.transform = transform_upside_down(copier->setup.transform);
}

static void on_damage(void *data, UNUSED struct zwlr_screencopy_frame_v1 *frame, uint32_t x,
                      uint32_t y, uint32_t width, uint32_t height)
{
    copy_add_damage(&((struct screencopy *)data)->copy, (int)x, (int)y, (int)width, (int)height);
}

static void on_ready(void *data, struct zwlr_screencopy_frame_v1 *frame,
                     UNUSED uint32_t seconds_high, uint32_t seconds, uint32_t nanoseconds)
{
    struct screencopy *copier = data;
    zwlr_screencopy_frame_v1_destroy(frame);
    copier->frame = NULL;
    copier->has_copied = true;
    copier->copy.drawn = seconds * SECOND + nanoseconds;
    // The protocol does not say which way up the damage of an inverted picture is.
    if (copier->copy.transform != copier->setup.transform)
        copier->copy.damage.count = 0;
    copier->setup.events->copied(copier->setup.data, &copier->copy);
}

static void on_failed(void *data, UNUSED struct zwlr_screencopy_frame_v1 *frame)
{
    struct screencopy *copier = data;
    copier->setup.events->failed(copier->setup.data);
}

static void ask(void *data)
{
    static const struct zwlr_screencopy_frame_v1_listener listener = {
        on_buffer, on_flags, on_ready, on_failed, on_damage, on_dmabuf, on_buffer_done};
    struct screencopy *copier = data;
    copier->offer = (struct buffer_offer){0};
    copier->copy = (struct copy){.transform = copier->setup.transform};
    copier->frame = zwlr_screencopy_manager_v1_capture_output(copier->manager, copier->setup.cursor,
                                                              copier->setup.output);
    zwlr_screencopy_frame_v1_add_listener(copier->frame, &listener, copier);
}

static void copy(void *data, struct wl_buffer *buffer)
{
    struct screencopy *copier = data;
    if (copier->has_copied)
        zwlr_screencopy_frame_v1_copy_with_damage(copier->frame, buffer);
    else
        zwlr_screencopy_frame_v1_copy(copier->frame, buffer);
}

static void destroy(void *data)
{
    struct screencopy *copier = data;
    end_feedback(copier, NULL);
    if (copier->frame)
        zwlr_screencopy_frame_v1_destroy(copier->frame);
    zwlr_screencopy_manager_v1_destroy(copier->manager);
    free(copier);
}

static void *create(const struct copier_setup *setup)
{
    if (!wayland_has_screencopy(setup->display))
        return NULL;
    struct screencopy *copier = NEW(struct screencopy);
    copier->setup = *setup;
    copier->manager = wayland_bind(setup->display, &zwlr_screencopy_manager_v1_interface, 3);
    ask_for_feedback(copier);
    ask(copier);
    return copier;
}

const struct copier_type screencopy_copier = {
    .create = create, .destroy = destroy, .ask = ask, .copy = copy};
