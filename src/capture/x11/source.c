// One monitor of an X server. The grabber's thread fills the one buffer, and this side lends it to
// the engine and then asks for the next update.
#include "capture/source.h"

#include <errno.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/text.h"
#include "capture/x11/grabber.h"

struct source {
    const struct source_setup *setup;
    struct x11_worker *worker; // NULL: the server could not be reached, for the reason below
    struct error absence;
    struct spa_source *messages, *start;
    struct buffer buffer; // has a mapping once there has been a picture
    bool needs_whole;     // the engine has nothing that damage could add to
};

static void request_update(struct source *source)
{
    const struct capture_options *options = &source->setup->options;
    struct grabber_request request = {.cursor = options->cursor,
                                      .interval = options->fps.num ? SECOND * options->fps.denom /
                                                                         options->fps.num
                                                                   : SECOND / 60};
    TEXT_COPY(request.monitor, options->target.monitor);
    x11_worker_send(source->worker, x11_message_create(GRABBER_REQUEST, &request, sizeof request));
}

static void unmap(struct source *source)
{
    if (!source->buffer.mapping)
        return;
    source->setup->events->forget(source->setup->data, &source->buffer);
    munmap(source->buffer.mapping, source->buffer.mapping_size);
    source->buffer = (struct buffer){0};
}

static bool map(struct source *source, const struct grabber_update *update, struct error *error)
{
    if (update->width == source->buffer.width && update->height == source->buffer.height)
        return true;
    unmap(source);
    size_t size = (size_t)update->width * update->height * PIXEL_BYTES;
    size = SPA_ROUND_UP_N(size, (size_t)sysconf(_SC_PAGESIZE));
    void *mapping = mmap(NULL, size, PROT_READ, MAP_SHARED, x11_worker_memory(source->worker), 0);
    if (mapping == MAP_FAILED)
        return fail(error, "cannot map the X server's picture: %s", strerror(errno));
    source->buffer = (struct buffer){.format = update->format,
                                     .width = update->width,
                                     .height = update->height,
                                     .matrix = MATRIX_BT709,
                                     .mapping = mapping,
                                     .mapping_size = size};
    return true;
}

static void track_cursor(struct cursor_tracker *tracker, const struct grabber_update *update)
{
    struct cursor *cursor = &tracker->cursor;
    if (update->has_shape) {
        tracker->hotspot_x = update->hotspot_x;
        tracker->hotspot_y = update->hotspot_y;
        cursor->width = update->cursor_width;
        cursor->height = update->cursor_height;
        cursor->shape++;
        memcpy(tracker->pixels, update->cursor_pixels,
               (size_t)cursor->width * cursor->height * PIXEL_BYTES);
    }
    cursor->x = update->pointer_x - tracker->hotspot_x;
    cursor->y = update->pointer_y - tracker->hotspot_y;
    struct rect place = {cursor->x, cursor->y, cursor->width, cursor->height};
    cursor->visible =
        !rect_is_empty(rect_intersect(place, (struct rect){0, 0, update->width, update->height}));
}

static void take_update(struct source *source, const struct grabber_update *update)
{
    const struct source_setup *setup = source->setup;
    struct error error;
    if (!map(source, update, &error)) {
        setup->events->failed(setup->data, &error);
        return;
    }
    track_cursor(&setup->history->cursor, update);
    setup->history->cursor.cursor.visible &= setup->options.cursor;
    struct frame frame = {.buffer = &source->buffer,
                          .pixels = source->buffer.mapping,
                          .stride = update->width * PIXEL_BYTES,
                          .crop = {0, 0, update->width, update->height},
                          .damage_known = !source->needs_whole,
                          .damage = update->damage,
                          .fence = -1};
    source->needs_whole &= !update->damage.count;
    setup->events->update(setup->data,
                          &(struct capture_update){.frame = update->damage.count ? &frame : NULL,
                                                   .cursor = &setup->history->cursor.cursor,
                                                   .drawn = update->drawn,
                                                   .arrived = clock_now()});
    request_update(source);
}

static void on_message(void *data, UNUSED int fd, UNUSED uint32_t mask)
{
    struct source *source = data;
    const struct source_setup *setup = source->setup;
    struct x11_message *message = x11_worker_receive(source->worker);
    if (!message)
        return;
    if (message->type == GRABBER_UPDATE) {
        take_update(source, (struct grabber_update *)message->body);
    } else if (message->type == GRABBER_WAITING) {
        source->needs_whole = true;
        setup->events->waiting(setup->data, message->body);
    } else {
        setup->events->lost(setup->data, ((struct error *)message->body)->text);
    }
    free(message);
}

// X11 has no dmabufs to offer.
static void on_start(void *data, UNUSED uint64_t count)
{
    struct source *source = data;
    const struct source_setup *setup = source->setup;
    if (!source->worker) {
        setup->events->lost(setup->data, source->absence.text);
        return;
    }
    struct dmabuf_kinds offered = {0}, accepted = {0};
    setup->events->negotiate(setup->data, 0, &offered, &accepted);
    setup->events->waiting(setup->data, "waiting for the first picture");
    source->needs_whole = true;
    x11_worker_send(source->worker, x11_message_create(GRABBER_RESTART, NULL, 0));
    if (source->messages)
        return;
    request_update(source);
    source->messages = pw_loop_add_io(setup->loop, x11_worker_fd(source->worker), SPA_IO_IN, false,
                                      on_message, source);
    if (!source->messages)
        setup->events->failed(setup->data, &(struct error){.text = "cannot watch the X server"});
}

static void renegotiate(void *data)
{
    struct source *source = data;
    pw_loop_signal_event(source->setup->loop, source->start);
}

// The next request has the new rate, and the size is the session's to change.
static void reconfigure(UNUSED void *source)
{
}

static void destroy(void *data)
{
    struct source *source = data;
    unmap(source);
    if (source->messages)
        pw_loop_destroy_source(source->setup->loop, source->messages);
    pw_loop_destroy_source(source->setup->loop, source->start);
    x11_worker_stop(source->worker, false);
    free(source);
}

static void *create(const struct source_setup *setup, struct error *error)
{
    const struct capture_target *target = &setup->options.target;
    struct source *source = NEW(struct source);
    source->setup = setup;
    source->start = pw_loop_add_event(setup->loop, on_start, source);
    if (!source->start) {
        error_set(error, "cannot set up the capture: %s", strerror(errno));
        free(source);
        return NULL;
    }
    source->worker = x11_worker_start(&(struct x11_job){.display = target->display,
                                                        .authority = target->authority,
                                                        .run = grabber_run},
                                      &source->absence);
    renegotiate(source);
    return source;
}

const struct source_type x11_source = {
    .create = create, .destroy = destroy, .renegotiate = renegotiate, .reconfigure = reconfigure};
