// Has a compositor copy one output into two buffers in turn. The newer one is left alone, since
// the converter may read it again. The compositor answers only when something has changed, so a
// still desktop wakes nobody.
#include "capture/source.h"

#include <linux-dmabuf-unstable-v1-protocol.h>

#include "base/log.h"
#include "capture/wayland/buffers.h"
#include "picture/fence.h"

#define AT_ONCE 1 // to a timer, 0 means never
#define RETRY_DELAY (250 * MILLISECOND)
#define CATCH_UP_DELAY (100 * MILLISECOND)

enum {
    // A copy or two fail when the monitor changes.
    FAILURES_EXPECTED = 3
};

struct source {
    const struct source_setup *setup;
    enum {
        STATE_CONNECTING,
        STATE_CONNECTED,
        STATE_LOST
    } state;
    struct wayland_display *display;
    struct wl_shm *shm;
    struct spa_source *io, *timer; // the timer connects, makes a copier, asks it, or gives it up

    const struct copier_type *type;
    void *copier;
    struct wayland_output shown; // as it was when the copier was made
    bool is_copying;             // into `next`
    bool has_copied;             // with this copier, whose first picture needs no change
    int64_t changed;             // when its last was drawn, if that is a later one; else 0
    int failures;                // in a row
    int64_t due;                 // when the next frame would be on time, at the rate that is wanted

    bool negotiated;
    struct buffer_offer offer; // less what is `refused`
    struct dmabuf_kinds accepted, refused;
    struct shared_buffer *next, *newest;
};

static void set_timer(struct source *source, int64_t delay)
{
    struct timespec when = clock_timespec(delay);
    pw_loop_update_timer(source->setup->loop, source->timer, &when, NULL, false);
}

static void drop_buffer(struct source *source, struct shared_buffer **place)
{
    if (!*place)
        return;
    source->setup->events->forget(source->setup->data, &(*place)->buffer);
    shared_buffer_destroy(*place);
    *place = NULL;
}

// A new copier brings a picture at once.
static void restart_after(struct source *source, int64_t delay)
{
    if (source->copier)
        source->type->destroy(source->copier);
    source->copier = NULL;
    if (source->next && !source->next->proxy)
        drop_buffer(source, &source->next);
    source->is_copying = source->has_copied = false;
    source->changed = 0;
    if (source->state == STATE_CONNECTED)
        set_timer(source, delay);
}

static void renegotiate(void *data)
{
    struct source *source = data;
    source->negotiated = false;
    restart_after(source, AT_ONCE);
}

static void wait_for(struct source *source, const char *reason)
{
    restart_after(source, RETRY_DELAY);
    source->setup->events->waiting(source->setup->data, reason);
}

static void lose(struct source *source, const char *reason)
{
    restart_after(source, 0);
    source->state = STATE_LOST;
    if (source->io)
        pw_loop_destroy_source(source->setup->loop, source->io);
    source->io = NULL;
    source->setup->events->lost(source->setup->data, reason);
}

// Each time fewer are left, and in the end shared memory is taken.
static void refuse_dmabufs(struct source *source, enum pixel_format format,
                           const struct modifiers *modifiers, const char *reason)
{
    log_warning("a kind of dmabuf is dropped: %s", reason);
    for (int i = 0; i < modifiers->count; i++)
        modifiers_add(&source->refused.formats[format], modifiers->values[i]);
    source->failures = 0;
    renegotiate(source);
}

static void refuse_next(struct source *source, const char *reason)
{
    const struct buffer *buffer = &source->next->buffer;
    refuse_dmabufs(source, buffer->format, &(struct modifiers){1, {buffer->modifier}}, reason);
}

// Hyprland forgets what it draws while no copy is asked for, which may be the last of a burst.
static bool may_have_missed_a_change(const struct source *source)
{
    int64_t refresh = 1000 * SECOND / max_int(source->shown.millihertz, 1);
    return source->changed && clock_now() > source->changed + refresh / 2 &&
           wayland_version(source->display, "hyprland_toplevel_export_manager_v1");
}

static void start_copy(struct source *source)
{
    source->is_copying = true;
    if (may_have_missed_a_change(source))
        set_timer(source, CATCH_UP_DELAY);
    source->type->copy(source->copier, source->next->proxy);
}

static void on_answered(void *data)
{
    struct source *source = data;
    if (source->next->proxy)
        start_copy(source);
    else
        refuse_next(source, "the compositor cannot import it");
}

// Returns -1 if there is none.
static int choose_format(const struct source *source, bool on_gpu)
{
    int chosen = -1;
    for (int format = PIXEL_FORMAT_COUNT - 1; format >= 0; format--) {
        bool usable =
            on_gpu ? source->accepted.formats[format].count : source->offer.in_memory[format];
        if (usable && (chosen < 0 || !source->setup->options.deep ||
                       pixel_formats[format].bits >= pixel_formats[chosen].bits))
            chosen = format;
    }
    return chosen;
}

static void make_buffer(struct source *source)
{
    struct error error;
    int format = choose_format(source, true);
    if (format >= 0) {
        const struct modifiers *modifiers = &source->accepted.formats[format];
        source->next = shared_buffer_on_gpu(source->display, &source->offer, format, modifiers,
                                            on_answered, source, &error);
        if (!source->next)
            refuse_dmabufs(source, format, modifiers, error.text);
        return;
    }
    format = choose_format(source, false);
    if (format >= 0 && source->shm)
        source->next = shared_buffer_in_memory(source->shm, &source->offer, format, &error);
    else
        error_set(&error, "the compositor offers no pixel format of 32 bits in shared memory");
    if (!source->next)
        wait_for(source, error.text);
}

static struct dmabuf_kinds usable_dmabufs(const struct source *source,
                                          const struct dmabuf_kinds *offered)
{
    struct dmabuf_kinds usable = {0};
    if (!wayland_version(source->display, zwp_linux_dmabuf_v1_interface.name))
        return usable;
    for (int format = 0; format < PIXEL_FORMAT_COUNT; format++) {
        for (int i = 0; i < offered->formats[format].count; i++) {
            uint64_t modifier = offered->formats[format].values[i];
            if (!modifiers_contain(&source->refused.formats[format], modifier))
                modifiers_add(&usable.formats[format], modifier);
        }
    }
    return usable;
}

static void take_offer(struct source *source, const struct buffer_offer *offer)
{
    const struct source_setup *setup = source->setup;
    struct buffer_offer *old = &source->offer;
    struct dmabuf_kinds usable = usable_dmabufs(source, &offer->dmabufs);
    source->negotiated &=
        offer->device == old->device && dmabuf_kinds_equal(&usable, &old->dmabufs);
    if (source->negotiated && offer->width == old->width && offer->height == old->height &&
        offer->stride == old->stride &&
        memcmp(offer->in_memory, old->in_memory, sizeof old->in_memory) == 0)
        return;
    drop_buffer(source, &source->next);
    drop_buffer(source, &source->newest);
    source->offer = *offer;
    source->offer.dmabufs = usable;
    if (source->negotiated)
        return;
    source->negotiated = true;
    source->accepted = (struct dmabuf_kinds){0};
    setup->events->negotiate(setup->data, 0, &usable, &source->accepted);
    setup->events->waiting(setup->data, "waiting for the first picture");
}

static void on_offered(void *data, const struct buffer_offer *offer)
{
    struct source *source = data;
    if (min_int(offer->width, offer->height) < PICTURE_MIN ||
        max_int(offer->width, offer->height) > PICTURE_MAX) {
        struct error reason;
        error_set(&reason, "the monitor has %dx%d pixels, and each side must be from %d to %d",
                  offer->width, offer->height, PICTURE_MIN, PICTURE_MAX);
        wait_for(source, reason.text);
        return;
    }
    take_offer(source, offer);
    if (!source->next)
        make_buffer(source);
    if (source->next && source->next->proxy)
        start_copy(source);
}

// Frames that no stream would take cost the compositor a copy each. So of a monitor that is much
// faster, each is asked for half a refresh before it is due.
static int64_t pause_after(struct source *source, int64_t drawn)
{
    struct spa_fraction fps = source->setup->options.fps;
    if (!fps.num || source->shown.millihertz <= 0)
        return 0;
    int64_t interval = SECOND * fps.denom / fps.num;
    int64_t refresh = 1000 * SECOND / source->shown.millihertz;
    source->due = earlier(later(source->due + interval, drawn), drawn + interval + refresh);
    return 4 * interval > 5 * refresh ? source->due - refresh / 2 - clock_now() : 0;
}

static const struct wayland_output *find_output(const struct source *source)
{
    return wayland_find_output(source->display, source->setup->options.target.monitor);
}

static bool is_as_shown(const struct source *source, const struct wayland_output *output)
{
    const struct wayland_output *shown = &source->shown;
    return output && output->global == shown->global && output->width == shown->width &&
           output->height == shown->height && output->transform == shown->transform &&
           output->millihertz == shown->millihertz;
}

static void on_copied(void *data, const struct copy *copy)
{
    struct source *source = data;
    const struct source_setup *setup = source->setup;
    // A copy that was asked for in another mode shows a part of the picture.
    if (!is_as_shown(source, find_output(source))) {
        restart_after(source, AT_ONCE);
        return;
    }
    struct shared_buffer *filled = source->next;
    struct buffer *buffer = &filled->buffer;
    struct frame frame = {.buffer = buffer,
                          .pixels = buffer->mapping,
                          .stride = filled->stride,
                          .crop = {0, 0, buffer->width, buffer->height},
                          .transform = copy->transform,
                          .damage_known = source->newest && copy->damage.count > 0,
                          .damage = copy->damage,
                          .fence = -1};
    struct capture_update update = {
        .frame = &frame, .cursor = &setup->history->cursor.cursor, .arrived = clock_now()};
    bool plausible = copy->drawn <= update.arrived && copy->drawn > update.arrived - SECOND;
    update.drawn = plausible ? copy->drawn : update.arrived;
    source->changed = source->has_copied ? copy->drawn : 0;
    source->has_copied = true;
    filled->has_picture = true;
    source->next = source->newest;
    source->newest = filled;
    source->failures = 0;
    source->is_copying = false;

    struct error error;
    if (buffer->plane_count && !fence_of_dmabuf(buffer->planes[0].fd, &frame.fence, &error))
        setup->events->failed(setup->data, &error);
    else
        setup->events->update(setup->data, &update);
    close_fd(&frame.fence);
    if (!source->copier) // the engine wants another kind of buffer
        return;
    int64_t pause = later(pause_after(source, update.drawn), 0);
    set_timer(source, pause);
    if (!pause)
        source->type->ask(source->copier);
}

static void on_failed(void *data)
{
    struct source *source = data;
    const struct shared_buffer *next = source->next;
    source->failures = min_int(source->failures, FAILURES_EXPECTED) + 1;
    if (source->failures <= FAILURES_EXPECTED)
        restart_after(source, AT_ONCE);
    else if (source->is_copying && next->buffer.plane_count && !next->has_picture)
        refuse_next(source, "the compositor cannot draw into it");
    else
        wait_for(source, "the compositor gives no picture, as when the monitor is switched off");
}

static void start_copier(struct source *source)
{
    static const struct copier_type *const types[] = {&image_copy_copier, &screencopy_copier};
    static const struct copier_events events = {on_offered, on_copied, on_failed};
    const struct wayland_output *output = find_output(source);
    if (!output) {
        lose(source, "the monitor has gone");
        return;
    }
    source->shown = *output;
    struct copier_setup setup = {.display = source->display,
                                 .output = output->proxy,
                                 .transform = output->transform,
                                 .cursor = source->setup->options.cursor,
                                 .events = &events,
                                 .data = source};
    for (size_t i = 0; i < ARRAY_SIZE(types) && !source->copier; i++) {
        source->type = types[i];
        source->copier = types[i]->create(&setup);
    }
    if (!source->copier)
        lose(source, "the compositor no longer lets its picture be copied");
}

// An output's proxy goes with it, so the copier must not outlast this call.
static void on_outputs_changed(void *data)
{
    struct source *source = data;
    if (!is_as_shown(source, find_output(source)))
        restart_after(source, AT_ONCE);
}

static void on_ready(void *data)
{
    struct source *source = data;
    source->shm = wayland_bind(source->display, &wl_shm_interface, 1);
    source->state = STATE_CONNECTED;
    start_copier(source);
}

// So little is sent, and only in answer to the compositor, that the socket always has room.
static void on_io(void *data, UNUSED int fd, UNUSED uint32_t mask)
{
    struct source *source = data;
    struct error error;
    if (wayland_display_read(source->display, &error))
        wayland_display_flush(source->display);
    else
        lose(source, error.text);
}

static void connect_display(struct source *source)
{
    static const struct wayland_events events = {on_ready, on_outputs_changed};
    const struct source_setup *setup = source->setup;
    struct error error = {.text = "there are too many open files"};
    source->display =
        wayland_display_create(setup->options.target.display, &events, source, &error);
    if (source->display)
        source->io = pw_loop_add_io(setup->loop, wl_display_get_fd(source->display->proxy),
                                    SPA_IO_IN, false, on_io, source);
    if (!source->io)
        lose(source, error.text);
}

static void on_timer(void *data, UNUSED uint64_t expirations)
{
    struct source *source = data;
    if (source->state == STATE_CONNECTING)
        connect_display(source);
    else if (source->is_copying)
        restart_after(source, AT_ONCE);
    else if (source->copier)
        source->type->ask(source->copier);
    else
        start_copier(source);
    if (source->io)
        wayland_display_flush(source->display);
}

// The next frame is paced by the new rate.
static void reconfigure(UNUSED void *data)
{
}

static void destroy(void *data)
{
    struct source *source = data;
    if (source->copier)
        source->type->destroy(source->copier);
    drop_buffer(source, &source->next);
    drop_buffer(source, &source->newest);
    if (source->io)
        pw_loop_destroy_source(source->setup->loop, source->io);
    pw_loop_destroy_source(source->setup->loop, source->timer);
    wayland_forget(source->shm);
    wayland_display_destroy(source->display);
    free(source);
}

static void *create(const struct source_setup *setup, struct error *error)
{
    struct source *source = NEW(struct source);
    source->setup = setup;
    source->timer = pw_loop_add_timer(setup->loop, on_timer, source);
    if (!source->timer) {
        error_set(error, "there are too many open files");
        free(source);
        return NULL;
    }
    set_timer(source, AT_ONCE);
    return source;
}

const struct source_type wayland_source = {
    .create = create, .destroy = destroy, .renegotiate = renegotiate, .reconfigure = reconfigure};
