#include "capture/pipewire/stream.h"

#include <errno.h>
#include <stdatomic.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "capture/pipewire/format.h"
#include "capture/pipewire/losses.h"
#include "capture/pipewire/memory.h"
#include "capture/pipewire/metadata.h"
#include "capture/pipewire/sync.h"

// How long a stream may run with no buffers.
#define POOL_TIMEOUT (500 * MILLISECOND)
// The same with buffers that have no memory, which waiting does not mend.
#define HOLLOW_TIMEOUT (50 * MILLISECOND)
// How long a jam may last before a new link ends it.
#define JAM_TIMEOUT (100 * MILLISECOND)

// For a node that needs a driver. It asks for a frame in one cycle and sends it in a later one.
enum {
    CYCLES_PER_FRAME = 4
};

struct pipewire_stream {
    struct pipewire_stream_setup setup;
    const struct source_setup *source;
    struct pw_stream *pw;
    struct spa_hook listener;
    struct spa_source *arrival, *pool_timer, *cycle_timer, *jam_timer;
    int pool_size, hollow_count; // a buffer counts in one of them
    int sync_device;
    struct stream_format format; // its width is 0 until there is one
    bool muted;

    struct losses losses;
    int64_t jammed_since; // 0: it is not
    atomic_int returned;  // buffers that PipeWire has yet to take back; its data thread counts down
    uint64_t sequence;
    bool in_step;     // no picture was missed since the last one passed on, so damage holds
    bool tells_sizes; // this desktop fills in its dmabufs' chunk sizes
};

// A pw_buffer's user data.
struct pooled {
    struct buffer_memory memory;
    struct buffer_sync sync;
    bool sync_usable, is_hollow;
};

static void notify(struct pipewire_stream *stream, enum pipewire_stream_event event,
                   const char *reason)
{
    stream->setup.notify(stream->setup.owner, event, reason);
}

// Returns true when there was nothing to refuse.
static bool passes(struct pipewire_stream *stream, const char *refusal)
{
    if (refusal)
        stream->source->events->refused(stream->source->data, refusal);
    return !refusal;
}

// PipeWire can start a link without buffers, when a desktop fixates a modifier while it is being
// made, or with buffers that have no memory, when it closely follows another. No picture ever
// comes.
static void expect_pool(struct pipewire_stream *stream)
{
    struct timespec when = clock_timespec(stream->hollow_count ? HOLLOW_TIMEOUT : POOL_TIMEOUT);
    pw_loop_update_timer(stream->source->loop, stream->pool_timer, &when, NULL, false);
}

static void on_pool_timeout(void *data, UNUSED uint64_t expirations)
{
    struct pipewire_stream *stream = data;
    if (!stream->muted && stream->pool_size == 0 &&
        pw_stream_get_state(stream->pw, NULL) == PW_STREAM_STATE_STREAMING)
        notify(stream, PIPEWIRE_STREAM_STALLED, NULL);
}

static void on_cycle_due(void *data, UNUSED uint64_t expirations)
{
    struct pipewire_stream *stream = data;
    if (pw_stream_get_state(stream->pw, NULL) != PW_STREAM_STATE_STREAMING)
        return;
    if (pw_stream_is_driving(stream->pw))
        pw_stream_trigger_process(stream->pw);
    struct spa_fraction fps = stream->source->options.fps;
    struct timespec when = clock_timespec(SECOND * fps.denom / fps.num / CYCLES_PER_FRAME);
    pw_loop_update_timer(stream->source->loop, stream->cycle_timer, &when, NULL, false);
}

static void on_state_changed(void *data, UNUSED enum pw_stream_state old,
                             enum pw_stream_state state, const char *reason)
{
    struct pipewire_stream *stream = data;
    log_debug("stream: %s", pw_stream_state_as_string(state));
    if (stream->muted)
        return;
    if (state == PW_STREAM_STATE_STREAMING) {
        expect_pool(stream);
        if (node_needs_driver(stream->setup.node))
            on_cycle_due(stream, 0);
        notify(stream, PIPEWIRE_STREAM_STARTED, NULL);
    } else if (state == PW_STREAM_STATE_ERROR || state == PW_STREAM_STATE_UNCONNECTED) {
        notify(stream, PIPEWIRE_STREAM_BROKEN, reason ? reason : "it was disconnected");
    }
}

static void on_param_changed(void *data, uint32_t id, const struct spa_pod *param)
{
    struct pipewire_stream *stream = data;
    struct stream_format *format = &stream->format;
    if (id != SPA_PARAM_Format || !param)
        return;
    stream->in_step = false;
    if (!format_parse(param, format)) {
        *format = (struct stream_format){0};
        notify(stream, PIPEWIRE_STREAM_BROKEN, "it chose a format that was not offered");
        return;
    }
    notify(stream, PIPEWIRE_STREAM_AGREED, NULL);
    log_debug("format: %s %dx%d, %s 0x%" PRIx64, pixel_formats[format->format].name, format->width,
              format->height, format->dmabuf ? "dmabuf" : "shared memory", format->modifier);
    if (format->matrix == MATRIX_BT2020 && !stream->source->options.deep)
        log_warning("the source is HDR, which shows bands at 8 bits: set [video] depth = 10");

    uint8_t memory[FORMAT_PARAMS_SIZE];
    struct spa_pod_builder builder = SPA_POD_BUILDER_INIT(memory, sizeof memory);
    const struct spa_pod *params[FORMAT_PARAMS_MAX];
    int count = format_build_buffers(&builder, params, format, stream->source->options.cursor,
                                     format->dmabuf && stream->sync_device >= 0);
    pw_stream_update_params(stream->pw, params, count);
}

static void on_add_buffer(void *data, struct pw_buffer *buffer)
{
    struct pipewire_stream *stream = data;
    struct pooled *pooled = NEW(struct pooled);
    buffer_memory_init(&pooled->memory, buffer->buffer, &stream->format);
    pooled->sync_usable = buffer_sync_init(&pooled->sync, stream->sync_device, buffer->buffer);
    pooled->is_hollow = buffer->buffer->n_datas && buffer->buffer->datas[0].type == SPA_ID_INVALID;
    buffer->user_data = pooled;
    losses_add_buffer(&stream->losses, buffer);
    stream->pool_size += !pooled->is_hollow;
    stream->hollow_count += pooled->is_hollow;
    if (pooled->is_hollow)
        expect_pool(stream);
}

static void on_remove_buffer(void *data, struct pw_buffer *buffer)
{
    struct pipewire_stream *stream = data;
    struct pooled *pooled = buffer->user_data;
    if (!pooled)
        return;
    stream->source->events->forget(stream->source->data, &pooled->memory.buffer);
    buffer_sync_finish(&pooled->sync, stream->sync_device);
    buffer_memory_finish(&pooled->memory);
    losses_remove_buffer(&stream->losses, buffer);
    stream->pool_size -= !pooled->is_hollow;
    stream->hollow_count -= pooled->is_hollow;
    free(pooled);
    buffer->user_data = NULL;
    stream->returned = 0;
    if (stream->pool_size == 0)
        expect_pool(stream);
}

// Returns the header, which is all zero if the desktop sends none.
static struct spa_meta_header read_header(struct pipewire_stream *stream,
                                          const struct spa_buffer *buffer)
{
    const struct spa_meta_header *meta =
        spa_buffer_find_meta_data(buffer, SPA_META_Header, sizeof *meta);
    struct spa_meta_header header = meta ? *meta : (struct spa_meta_header){0};
    // Not every desktop counts the buffers that hold only a cursor.
    if (header.seq - stream->sequence > 1)
        stream->in_step = false;
    stream->sequence = header.seq;
    return header;
}

static bool has_picture(struct pipewire_stream *stream, const struct spa_buffer *buffer,
                        const struct spa_meta_header *header)
{
    if (buffer->n_datas == 0 || stream->format.width == 0)
        return false;
    struct spa_chunk chunk = *buffer->datas[0].chunk;
    bool failed = header->flags & SPA_META_HEADER_FLAG_CORRUPTED;
    if (failed || (chunk.flags & SPA_CHUNK_FLAG_CORRUPTED)) {
        // KWin leaves the size in a buffer that has only a cursor, but lists no damage.
        stream->in_step &= chunk.size == 0 || !(failed || metadata_has_damage(buffer));
        return false;
    }
    stream->tells_sizes |= chunk.size > 0;
    return chunk.size > 0 || (buffer->datas[0].type == SPA_DATA_DmaBuf && !stream->tells_sizes);
}

static const char *locate_dmabuf(struct pipewire_stream *stream, struct pooled *pooled,
                                 const struct spa_buffer *spa)
{
    struct buffer *buffer = &pooled->memory.buffer;
    struct dmabuf_plane planes[DMABUF_PLANES] = {0};
    const char *refusal = pooled->sync_usable ? buffer_memory_planes(&pooled->memory, spa, planes)
                                              : "a dmabuf whose timelines cannot be imported";
    if (!refusal && memcmp(planes, buffer->planes, sizeof planes) != 0) {
        stream->source->events->forget(stream->source->data, buffer);
        memcpy(buffer->planes, planes, sizeof planes);
    }
    return refusal;
}

static bool within_limits(struct pipewire_stream *stream, struct rect crop)
{
    if (min_int(crop.width, crop.height) >= PICTURE_MIN &&
        max_int(crop.width, crop.height) <= PICTURE_MAX)
        return true;
    struct error reason;
    error_set(&reason, "the picture is %dx%d, and must be from %dx%d to %dx%d", crop.width,
              crop.height, PICTURE_MIN, PICTURE_MIN, PICTURE_MAX, PICTURE_MAX);
    stream->source->events->waiting(stream->source->data, reason.text);
    return passes(stream, "a picture whose size is outside the limits");
}

static bool read_frame(struct pipewire_stream *stream, struct pooled *pooled,
                       const struct spa_buffer *spa, struct frame *frame)
{
    bool in_step = stream->in_step, dmabuf = frame->buffer->plane_count > 0;
    stream->in_step = false;
    if (!passes(stream, dmabuf ? locate_dmabuf(stream, pooled, spa)
                               : buffer_memory_locate(&pooled->memory, spa, frame)) ||
        !passes(stream, metadata_read_geometry(spa, frame)) || !within_limits(stream, frame->crop))
        return false;
    passes(stream, metadata_read_damage(spa, frame));
    frame->damage_known &= in_step;

    struct error error;
    if (dmabuf &&
        !buffer_sync_acquire(&pooled->sync, stream->sync_device, spa, &frame->fence, &error)) {
        stream->source->events->failed(stream->source->data, &error);
        return false;
    }
    stream->in_step = true;
    return true;
}

static void read_cursor(struct pipewire_stream *stream, const struct spa_buffer *spa)
{
    if (stream->source->options.cursor)
        passes(stream, metadata_read_cursor(spa, node_hides_cursor_by_id(stream->setup.node),
                                            &stream->source->history->cursor));
}

static void read_buffer(struct pipewire_stream *stream, struct pooled *pooled,
                        const struct spa_buffer *spa)
{
    struct cursor_tracker *tracker = &stream->source->history->cursor;
    struct capture_update update = {.cursor = &tracker->cursor, .arrived = clock_now()};
    struct spa_meta_header header = read_header(stream, spa);
    bool plausible = header.pts <= update.arrived && header.pts > update.arrived - SECOND;
    update.drawn = plausible ? header.pts : update.arrived;

    read_cursor(stream, spa);
    struct frame frame = {.buffer = &pooled->memory.buffer, .fence = -1};
    if (has_picture(stream, spa, &header) && read_frame(stream, pooled, spa, &frame)) {
        update.frame = &frame;
        notify(stream, PIPEWIRE_STREAM_PICTURED, NULL);
    }
    if (stream->setup.plan.kind != LINK_DETOUR)
        stream->source->events->update(stream->source->data, &update);
    close_fd(&frame.fence);
}

static void make_up_for_losses(struct pipewire_stream *stream, const struct pw_buffer *arrived)
{
    for (const struct pw_buffer *lost; (lost = losses_next(&stream->losses, arrived));) {
        struct pooled *pooled = lost->user_data;
        if (losses_has_newer_picture(&stream->losses, lost)) {
            read_cursor(stream, lost->buffer);
            stream->in_step = false;
        } else {
            read_buffer(stream, pooled, lost->buffer);
        }
        buffer_sync_release(&pooled->sync, stream->sync_device, lost->buffer);
    }
}

// PipeWire takes one buffer back with each that arrives, and ignores the arrival of one that it has
// yet to take back. So once we have held the whole pool, as many frames are lost, however much
// later they come. A source that goes on gets over that by itself. One that falls still needs a new
// link. pw_time's queued_buffers is no help: from 1.0 on, it counts every buffer that is not
// waiting.
static void watch_for_jam(struct pipewire_stream *stream)
{
    // Where we drive the graph, the cycles between frames take the buffers back.
    bool is_jammed = ++stream->returned >= stream->pool_size && stream->pool_size > 1 &&
                     !node_needs_driver(stream->setup.node);
    stream->jammed_since = is_jammed ? clock_now() : 0;
    struct timespec when = clock_timespec(JAM_TIMEOUT);
    if (is_jammed)
        pw_loop_update_timer(stream->source->loop, stream->jam_timer, &when, NULL, false);
}

// Every buffer is read, in order: each may carry damage or a cursor that the next does not repeat.
static void on_arrival(void *data, UNUSED uint64_t count)
{
    struct pipewire_stream *stream = data;
    // Bounded, so that a desktop which is faster than we are cannot keep the loop from its timers.
    int64_t until = clock_now() + 50 * MILLISECOND;
    for (struct pw_buffer *buffer; (buffer = pw_stream_dequeue_buffer(stream->pw));) {
        struct pooled *pooled = buffer->user_data;
        if (!stream->muted && stream->setup.node->compositor == COMPOSITOR_MUTTER)
            make_up_for_losses(stream, buffer);
        if (!stream->muted)
            read_buffer(stream, pooled, buffer->buffer);
        buffer_sync_release(&pooled->sync, stream->sync_device, buffer->buffer);
        pw_stream_queue_buffer(stream->pw, buffer);
        watch_for_jam(stream);
        if (clock_now() >= until) {
            pw_loop_signal_event(stream->source->loop, stream->arrival);
            return;
        }
    }
}

static void on_jam_timeout(void *data, UNUSED uint64_t expirations)
{
    struct pipewire_stream *stream = data;
    on_arrival(stream, 0);
    bool is_jammed = stream->jammed_since && clock_now() - stream->jammed_since > JAM_TIMEOUT / 2;
    if (is_jammed && !stream->muted)
        notify(stream, PIPEWIRE_STREAM_MISSED, NULL);
}

// On PipeWire's data thread. From 1.2 on, a stream that does without that thread loses every buffer
// but the last that arrives while the capture thread is busy.
static void on_process(void *data)
{
    struct pipewire_stream *stream = data;
    if (stream->returned > 0)
        stream->returned--;
    pw_loop_signal_event(stream->source->loop, stream->arrival);
}

static const struct pw_stream_events stream_events = {
    PW_VERSION_STREAM_EVENTS,          .state_changed = on_state_changed,
    .param_changed = on_param_changed, .add_buffer = on_add_buffer,
    .remove_buffer = on_remove_buffer, .process = on_process,
};

static struct pw_properties *properties_for(uint64_t serial)
{
    // Without the last three, a session manager that misses the node links a camera instead.
    struct pw_properties *properties = pw_properties_new(
        PW_KEY_MEDIA_TYPE, "Video", PW_KEY_MEDIA_CATEGORY, "Capture", PW_KEY_MEDIA_ROLE, "Screen",
        PW_KEY_NODE_NAME, "punktd", PW_KEY_NODE_DONT_RECONNECT, "true", "node.dont-fallback",
        "true", "node.dont-move", "true", NULL);
    if (properties)
        pw_properties_setf(properties, PW_KEY_TARGET_OBJECT, "%" PRIu64, serial);
    return properties;
}

static struct format_offer offer_for(const struct pipewire_stream_setup *setup)
{
    const struct spa_fraction mutters_highest = {1000, 1};
    enum link_kind kind = setup->plan.kind;
    struct format_offer offer = {.mode = setup->plan.mode,
                                 .dictated = kind != LINK_PLAIN && kind != LINK_UNCAPPED,
                                 .uncapped = kind == LINK_UNCAPPED,
                                 .deep = setup->source->options.deep,
                                 .dmabufs = setup->dmabufs};
    if (kind == LINK_IN_MODE)
        offer.mode.rate = mutters_highest;
    return offer;
}

struct pipewire_stream *pipewire_stream_create(const struct pipewire_stream_setup *setup,
                                               struct error *error)
{
    struct pw_stream *pw =
        pw_stream_new(setup->core, "punktd", properties_for(setup->node->serial));
    if (!pw) {
        error_set(error, "pw_stream_new: %s", strerror(errno));
        return NULL;
    }
    struct pipewire_stream *stream = NEW(struct pipewire_stream);
    stream->setup = *setup;
    stream->source = setup->source;
    stream->pw = pw;
    stream->losses.last_buffer = clock_now();
    stream->sync_device = dmabuf_kinds_count(setup->dmabufs) ? sync_open_device() : -1;
    pw_stream_add_listener(pw, &stream->listener, &stream_events, stream);

    uint8_t memory[FORMAT_PARAMS_SIZE];
    struct spa_pod_builder builder = SPA_POD_BUILDER_INIT(memory, sizeof memory);
    const struct spa_pod *params[FORMAT_PARAMS_MAX];
    struct format_offer offer = offer_for(setup);
    int count = format_build_offer(&builder, params, &offer);
    enum pw_stream_flags flags =
        PW_STREAM_FLAG_AUTOCONNECT | PW_STREAM_FLAG_DONT_RECONNECT | PW_STREAM_FLAG_RT_PROCESS;
    if (node_needs_driver(setup->node))
        flags |= PW_STREAM_FLAG_DRIVER;
    stream->arrival = pw_loop_add_event(setup->source->loop, on_arrival, stream);
    stream->pool_timer = pw_loop_add_timer(setup->source->loop, on_pool_timeout, stream);
    stream->cycle_timer = pw_loop_add_timer(setup->source->loop, on_cycle_due, stream);
    stream->jam_timer = pw_loop_add_timer(setup->source->loop, on_jam_timeout, stream);
    int result = stream->arrival && stream->pool_timer && stream->cycle_timer && stream->jam_timer
                     ? pw_stream_connect(pw, PW_DIRECTION_INPUT, PW_ID_ANY, flags, params, count)
                     : -errno;
    if (result >= 0)
        return stream;
    error_set(error, "pw_stream_connect: %s", strerror(-result));
    pipewire_stream_destroy(stream);
    return NULL;
}

void pipewire_stream_destroy(struct pipewire_stream *stream)
{
    if (!stream)
        return;
    stream->muted = true;
    pw_stream_destroy(stream->pw); // still listening, to hear of each buffer that goes
    if (stream->arrival)
        pw_loop_destroy_source(stream->source->loop, stream->arrival);
    if (stream->pool_timer)
        pw_loop_destroy_source(stream->source->loop, stream->pool_timer);
    if (stream->cycle_timer)
        pw_loop_destroy_source(stream->source->loop, stream->cycle_timer);
    if (stream->jam_timer)
        pw_loop_destroy_source(stream->source->loop, stream->jam_timer);
    close_fd(&stream->sync_device);
    free(stream);
}

void pipewire_stream_mute(struct pipewire_stream *stream)
{
    stream->muted = true;
}

uint32_t pipewire_stream_node_id(const struct pipewire_stream *stream)
{
    return pw_stream_get_node_id(stream->pw);
}
