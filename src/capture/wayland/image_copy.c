// ext-image-copy-capture. A session tells what buffers it takes, and again when that changes.
#include "capture/wayland/copier.h"

#include <capture-protocol.h>

enum {
    OPTION_PAINT_CURSORS = 1
};

struct image_copy {
    struct copier_setup setup;
    struct ext_output_image_capture_source_manager_v1 *sources;
    struct ext_image_capture_source_v1 *source;
    struct ext_image_copy_capture_manager_v1 *sessions;
    struct ext_image_copy_capture_session_v1 *session;
    struct buffer_offer offer, next_offer;
    bool has_offer;
    struct ext_image_copy_capture_frame_v1 *frame;
    struct copy copy;
};

static void on_buffer_size(void *data, UNUSED struct ext_image_copy_capture_session_v1 *session,
                           uint32_t width, uint32_t height)
{
    struct image_copy *copier = data;
    copier->next_offer.width = (int)width;
    copier->next_offer.height = (int)height;
}

static void on_shm_format(void *data, UNUSED struct ext_image_copy_capture_session_v1 *session,
                          uint32_t format)
{
    offer_add_memory(&((struct image_copy *)data)->next_offer, format);
}

static void on_dmabuf_device(void *data, UNUSED struct ext_image_copy_capture_session_v1 *session,
                             struct wl_array *device)
{
    offer_set_device(&((struct image_copy *)data)->next_offer, device);
}

static void on_dmabuf_format(void *data, UNUSED struct ext_image_copy_capture_session_v1 *session,
                             uint32_t format, struct wl_array *list)
{
    const uint64_t *modifiers = list->data;
    for (size_t i = 0; i < list->size / sizeof *modifiers; i++)
        offer_add_dmabuf(&((struct image_copy *)data)->next_offer, format, modifiers[i]);
}

static void ask(void *data)
{
    struct image_copy *copier = data;
    if (copier->has_offer)
        copier->setup.events->offered(copier->setup.data, &copier->offer);
}

static void on_done(void *data, UNUSED struct ext_image_copy_capture_session_v1 *session)
{
    struct image_copy *copier = data;
    bool is_first = !copier->has_offer;
    copier->offer = copier->next_offer;
    copier->next_offer = (struct buffer_offer){0};
    copier->has_offer = true;
    if (is_first)
        ask(copier);
}

static void on_stopped(void *data, UNUSED struct ext_image_copy_capture_session_v1 *session)
{
    struct image_copy *copier = data;
    copier->setup.events->failed(copier->setup.data);
}

static void on_transform(void *data, UNUSED struct ext_image_copy_capture_frame_v1 *frame,
                         uint32_t transform)
{
    ((struct image_copy *)data)->copy.transform = (int)(transform % TRANSFORM_COUNT);
}

static void on_damage(void *data, UNUSED struct ext_image_copy_capture_frame_v1 *frame, int32_t x,
                      int32_t y, int32_t width, int32_t height)
{
    copy_add_damage(&((struct image_copy *)data)->copy, x, y, width, height);
}

static void on_time(void *data, UNUSED struct ext_image_copy_capture_frame_v1 *frame,
                    UNUSED uint32_t seconds_high, uint32_t seconds, uint32_t nanoseconds)
{
    ((struct image_copy *)data)->copy.drawn = seconds * SECOND + nanoseconds;
}

static void on_ready(void *data, struct ext_image_copy_capture_frame_v1 *frame)
{
    struct image_copy *copier = data;
    ext_image_copy_capture_frame_v1_destroy(frame);
    copier->frame = NULL;
    copier->setup.events->copied(copier->setup.data, &copier->copy);
}

static void on_failed(void *data, UNUSED struct ext_image_copy_capture_frame_v1 *frame,
                      UNUSED uint32_t reason)
{
    on_stopped(data, NULL);
}

static void copy(void *data, struct wl_buffer *buffer)
{
    static const struct ext_image_copy_capture_frame_v1_listener listener = {
        on_transform, on_damage, on_time, on_ready, on_failed};
    struct image_copy *copier = data;
    copier->copy = (struct copy){0};
    copier->frame = ext_image_copy_capture_session_v1_create_frame(copier->session);
    ext_image_copy_capture_frame_v1_add_listener(copier->frame, &listener, copier);
    ext_image_copy_capture_frame_v1_attach_buffer(copier->frame, buffer);
    // All of it, so that what a compositor's damage has missed cannot stay in the buffer.
    ext_image_copy_capture_frame_v1_damage_buffer(copier->frame, 0, 0, copier->offer.width,
                                                  copier->offer.height);
    ext_image_copy_capture_frame_v1_capture(copier->frame);
}

static void destroy(void *data)
{
    struct image_copy *copier = data;
    if (copier->frame)
        ext_image_copy_capture_frame_v1_destroy(copier->frame);
    ext_image_copy_capture_session_v1_destroy(copier->session);
    ext_image_copy_capture_manager_v1_destroy(copier->sessions);
    ext_image_capture_source_v1_destroy(copier->source);
    ext_output_image_capture_source_manager_v1_destroy(copier->sources);
    free(copier);
}

static void *create(const struct copier_setup *setup)
{
    static const struct ext_image_copy_capture_session_v1_listener listener = {
        on_buffer_size, on_shm_format, on_dmabuf_device, on_dmabuf_format, on_done, on_stopped};
    if (!wayland_has_image_copy(setup->display))
        return NULL;
    struct image_copy *copier = NEW(struct image_copy);
    copier->setup = *setup;
    copier->sources =
        wayland_bind(setup->display, &ext_output_image_capture_source_manager_v1_interface, 1);
    copier->source =
        ext_output_image_capture_source_manager_v1_create_source(copier->sources, setup->output);
    copier->sessions =
        wayland_bind(setup->display, &ext_image_copy_capture_manager_v1_interface, 1);
    copier->session = ext_image_copy_capture_manager_v1_create_session(
        copier->sessions, copier->source, setup->cursor ? OPTION_PAINT_CURSORS : 0);
    ext_image_copy_capture_session_v1_add_listener(copier->session, &listener, copier);
    return copier;
}

const struct copier_type image_copy_copier = {
    .create = create, .destroy = destroy, .ask = ask, .copy = copy};
