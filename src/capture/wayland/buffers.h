// Memory of our own for a compositor to copy into: a dmabuf on its GPU, or shared memory.
#pragma once

#include "capture/wayland/copier.h"

struct shared_buffer {
    struct buffer buffer;
    int stride;
    struct wl_buffer *proxy; // NULL until the compositor has taken a dmabuf
    bool has_picture;

    struct zwp_linux_buffer_params_v1 *params;
    void (*answered)(void *data);
    void *data;
};

// Shared memory is ready at once.
struct shared_buffer *shared_buffer_in_memory(struct wl_shm *shm, const struct buffer_offer *offer,
                                              enum pixel_format format, struct error *error);

// The driver picks one of the modifiers, and no other. `answered` follows, and may destroy the
// buffer: with no `proxy` by then, the compositor has refused it.
struct shared_buffer *
shared_buffer_on_gpu(struct wayland_display *display, const struct buffer_offer *offer,
                     enum pixel_format format, const struct modifiers *modifiers,
                     void (*answered)(void *data), void *data, struct error *error);

void shared_buffer_destroy(struct shared_buffer *shared);
