// A protocol by which a compositor copies an output's pictures into our buffers, one at a time.
#pragma once

#include <string.h>
#include <sys/types.h>

#include "base/clock.h"
#include "base/limits.h"
#include "picture/frame.h"
#include "wayland/display.h"

// What the next buffer has to be like.
struct buffer_offer {
    int width, height;
    bool in_memory[PIXEL_FORMAT_COUNT];
    int stride; // of shared memory; 0: any
    dev_t device;
    struct dmabuf_kinds dmabufs;
};

struct copy {
    int transform;
    struct region damage; // since the copy before; empty: not known
    int64_t drawn;        // by the compositor's clock
};

// Each may destroy the copier.
struct copier_events {
    // The answer to `ask`. Answer it with `copy`, at once or later.
    void (*offered)(void *data, const struct buffer_offer *offer);
    void (*copied)(void *data, const struct copy *copy);
    // From now on it is only good for destroying.
    void (*failed)(void *data);
};

struct copier_setup {
    struct wayland_display *display;
    struct wl_output *output;
    int transform; // the output's
    bool cursor;   // is painted into the pictures
    const struct copier_events *events;
    void *data;
};

struct copier_type {
    // `offered` follows, as after `ask`. Returns NULL if the compositor lacks the protocol.
    void *(*create)(const struct copier_setup *setup);
    void (*destroy)(void *copier);
    void (*ask)(void *copier);
    // The first copy is made at once, and each later one when the picture has changed.
    void (*copy)(void *copier, struct wl_buffer *buffer);
};

extern const struct copier_type image_copy_copier, screencopy_copier;

// These leave out a format that punktd cannot read.
void offer_add_memory(struct buffer_offer *offer, uint32_t shm_format);
void offer_add_dmabuf(struct buffer_offer *offer, uint32_t drm_format, uint64_t modifier);

static inline void offer_set_device(struct buffer_offer *offer, const struct wl_array *device)
{
    if (device->size == sizeof offer->device)
        memcpy(&offer->device, device->data, device->size);
}

// Of a buffer whose rows come in reverse order. That is a flip and half a turn, and a flip reverses
// the turns that came before it.
static inline int transform_upside_down(int transform)
{
    return (~transform & TRANSFORM_FLIP) | ((2 - transform) & TRANSFORM_TURNS);
}

static inline void copy_add_damage(struct copy *copy, int x, int y, int width, int height)
{
    region_add(&copy->damage,
               (struct rect){clamp_int(x, 0, PICTURE_MAX), clamp_int(y, 0, PICTURE_MAX),
                             clamp_int(width, 0, PICTURE_MAX), clamp_int(height, 0, PICTURE_MAX)});
}
