#include "capture/stream.h"

#include <errno.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "capture/memory.h"
#include "capture/metadata.h"
#include "capture/sync.h"

// How long a stream may run with no buffers.
#define POOL_TIMEOUT (500 * MILLISECOND)

struct stream {
    struct stream_setup setup;
    struct pw_stream *pw;
    struct spa_hook listener;
    struct spa_source *arrival, *pool_timer;
    int pool_size; // not counting hollow buffers
    int sync_device;
    struct stream_format format; // its width is 0 until there is one
    bool muted;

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

// Returns true when there was nothing to refuse.
static bool passes(struct stream *stream, const char *refusal)
{
    if (refusal)
        stream->setup.events->refused(stream->setup.data, refusal);
    return !refusal;
}

// PipeWire can start a link without buffers, when a desktop fixates a modifier while it is being
// made, or with buffers that have no memory, when it closely follows another. No picture ever
// comes.
static void expect_pool(struct stream *stream)
{
    struct timespec when = clock_timespec(POOL_TIMEOUT);
    pw_loop_update_timer(stream->setup.loop, stream->pool_timer, &when, NULL, false);
}

static void on_pool_timeout(void *data, UNUSED uint64_t expirations)
{
    struct stream *stream = data;
    if (!stream->muted && stream->pool_size == 0 &&
        pw_stream_get_state(stream->pw, NULL) == PW_STREAM_STATE_STREAMING)
        stream->setup.stalled(stream->setup.owner);
}

static void on_state_changed(void *data, UNUSED enum pw_stream_state old,
                             enum pw_stream_state state, const char *reason)
{
    struct stream *stream = data;
    log_debug("stream: %s", pw_stream_state_as_string(state));
    if (stream->muted)
        return;
    if (state == PW_STREAM_STATE_STREAMING) {
        expect_pool(stream);
        stream->setup.started(stream->setup.owner);
    } else if (state == PW_STREAM_STATE_ERROR || state == PW_STREAM_STATE_UNCONNECTED) {
        stream->setup.broken(stream->setup.owner, reason ? reason : "it was disconnected");
    }
}

static void on_param_changed(void *data, uint32_t id, const struct spa_pod *param)
{
    struct stream *stream = data;
    struct stream_format *format = &stream->format;
    if (id != SPA_PARAM_Format || !param)
        return;
    stream->in_step = false;
    if (!format_parse(param, format)) {
        *format = (struct stream_format){0};
        stream->setup.broken(stream->setup.owner, "it chose a format that was not offered");
        return;
    }
    log_debug("format: %s %dx%d, %s 0x%" PRIx64, pixel_formats[format->format].name, format->width,
              format->height, format->dmabuf ? "dmabuf" : "shared memory", format->modifier);
    if (format->matrix == MATRIX_BT2020 && !stream->setup.options->deep)
        log_warning("the source is HDR, which shows bands at 8 bits: set [video] depth = 10");

    uint8_t memory[FORMAT_PARAMS_SIZE];
    struct spa_pod_builder builder = SPA_POD_BUILDER_INIT(memory, sizeof memory);
    const struct spa_pod *params[FORMAT_PARAMS_MAX];
    int count = format_build_buffers(&builder, params, format, stream->setup.options->cursor,
                                     format->dmabuf && stream->sync_device >= 0);
    pw_stream_update_params(stream->pw, params, count);
}

static void on_add_buffer(void *data, struct pw_buffer *buffer)
{
    struct stream *stream = data;
    struct pooled *pooled = NEW(struct pooled);
    buffer_memory_init(&pooled->memory, buffer->buffer, &stream->format);
    pooled->sync_usable = buffer_sync_init(&pooled->sync, stream->sync_device, buffer->buffer);
    pooled->is_hollow = buffer->buffer->n_datas && buffer->buffer->datas[0].type == SPA_ID_INVALID;
    buffer->user_data = pooled;
    stream->pool_size += !pooled->is_hollow;
}

static void on_remove_buffer(void *data, struct pw_buffer *buffer)
{
    struct stream *stream = data;
    struct pooled *pooled = buffer->user_data;
    if (!pooled)
        return;
    stream->setup.events->forget(stream->setup.data, &pooled->memory.buffer);
    buffer_sync_finish(&pooled->sync, stream->sync_device);
    buffer_memory_finish(&pooled->memory);
    stream->pool_size -= !pooled->is_hollow;
    free(pooled);
    buffer->user_data = NULL;
    if (stream->pool_size == 0)
        expect_pool(stream);
}

// Returns the header, which is all zero if the desktop sends none.
static struct spa_meta_header read_header(struct stream *stream, const struct spa_buffer *buffer)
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

static bool has_picture(struct stream *stream, const struct spa_buffer *buffer,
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

static const char *locate_dmabuf(struct stream *stream, struct pooled *pooled,
                                 const struct spa_buffer *source)
{
    struct buffer *buffer = &pooled->memory.buffer;
    struct dmabuf_plane planes[DMABUF_PLANES] = {0};
    const char *refusal = pooled->sync_usable
                              ? buffer_memory_planes(&pooled->memory, source, planes)
                              : "a dmabuf whose timelines cannot be imported";
    if (!refusal && memcmp(planes, buffer->planes, sizeof planes) != 0) {
        stream->setup.events->forget(stream->setup.data, buffer);
        memcpy(buffer->planes, planes, sizeof planes);
    }
    return refusal;
}

static bool within_limits(struct stream *stream, struct rect crop)
{
    if (min_int(crop.width, crop.height) >= PICTURE_MIN &&
        max_int(crop.width, crop.height) <= PICTURE_MAX)
        return true;
    struct error reason;
    error_set(&reason, "the picture is %dx%d, and must be from %dx%d to %dx%d", crop.width,
              crop.height, PICTURE_MIN, PICTURE_MIN, PICTURE_MAX, PICTURE_MAX);
    stream->setup.events->waiting(stream->setup.data, reason.text);
    return passes(stream, "a picture whose size is outside the limits");
}

static bool read_frame(struct stream *stream, struct pooled *pooled,
                       const struct spa_buffer *source, struct frame *frame)
{
    bool in_step = stream->in_step, dmabuf = frame->buffer->plane_count > 0;
    stream->in_step = false;
    if (!passes(stream, dmabuf ? locate_dmabuf(stream, pooled, source)
                               : buffer_memory_locate(&pooled->memory, source, frame)) ||
        !passes(stream, metadata_read_geometry(source, frame)) ||
        !within_limits(stream, frame->crop))
        return false;
    passes(stream, metadata_read_damage(source, frame));
    frame->damage_known &= in_step;

    struct error error;
    if (dmabuf &&
        !buffer_sync_acquire(&pooled->sync, stream->sync_device, source, &frame->fence, &error)) {
        stream->setup.events->failed(stream->setup.data, &error);
        return false;
    }
    stream->in_step = true;
    return true;
}

static void read_buffer(struct stream *stream, struct pooled *pooled,
                        const struct spa_buffer *source)
{
    struct capture_update update = {.cursor = &stream->setup.cursor->cursor,
                                    .arrived = clock_now()};
    struct spa_meta_header header = read_header(stream, source);
    bool plausible = header.pts <= update.arrived && header.pts > update.arrived - SECOND;
    update.drawn = plausible ? header.pts : update.arrived;

    if (stream->setup.options->cursor)
        passes(stream, metadata_read_cursor(source, stream->setup.cursor));
    struct frame frame = {.buffer = &pooled->memory.buffer, .fence = -1};
    if (has_picture(stream, source, &header) && read_frame(stream, pooled, source, &frame)) {
        update.frame = &frame;
        stream->setup.pictured(stream->setup.owner);
    }
    stream->setup.events->update(stream->setup.data, &update);
    close_fd(&frame.fence);
}

// Every buffer is read, in order: each may carry damage or a cursor that the next does not repeat.
static void on_arrival(void *data, UNUSED uint64_t count)
{
    struct stream *stream = data;
    // Bounded, so that a desktop which is faster than we are cannot keep the loop from its timers.
    int64_t until = clock_now() + 50 * MILLISECOND;
    for (struct pw_buffer *buffer; (buffer = pw_stream_dequeue_buffer(stream->pw));) {
        struct pooled *pooled = buffer->user_data;
        if (!stream->muted)
            read_buffer(stream, pooled, buffer->buffer);
        buffer_sync_release(&pooled->sync, stream->sync_device, buffer->buffer);
        pw_stream_queue_buffer(stream->pw, buffer);
        if (clock_now() >= until) {
            pw_loop_signal_event(stream->setup.loop, stream->arrival);
            return;
        }
    }
}

// On PipeWire's data thread. From 1.2 on, a stream that does without that thread loses every buffer
// but the last that arrives while the capture thread is busy.
static void on_process(void *data)
{
    struct stream *stream = data;
    pw_loop_signal_event(stream->setup.loop, stream->arrival);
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

struct stream *stream_create(const struct stream_setup *setup, struct error *error)
{
    struct pw_stream *pw = pw_stream_new(setup->core, "punktd", properties_for(setup->serial));
    if (!pw) {
        error_set(error, "pw_stream_new: %s", strerror(errno));
        return NULL;
    }
    struct stream *stream = NEW(struct stream);
    stream->setup = *setup;
    stream->pw = pw;
    stream->sync_device = dmabuf_kinds_count(setup->dmabufs) ? sync_open_device() : -1;
    pw_stream_add_listener(pw, &stream->listener, &stream_events, stream);

    uint8_t memory[FORMAT_PARAMS_SIZE];
    struct spa_pod_builder builder = SPA_POD_BUILDER_INIT(memory, sizeof memory);
    const struct spa_pod *params[FORMAT_PARAMS_MAX];
    int count = format_build_offer(&builder, params, setup->options, setup->dmabufs);
    enum pw_stream_flags flags =
        PW_STREAM_FLAG_AUTOCONNECT | PW_STREAM_FLAG_DONT_RECONNECT | PW_STREAM_FLAG_RT_PROCESS;
    stream->arrival = pw_loop_add_event(setup->loop, on_arrival, stream);
    stream->pool_timer = pw_loop_add_timer(setup->loop, on_pool_timeout, stream);
    int result = stream->arrival && stream->pool_timer
                     ? pw_stream_connect(pw, PW_DIRECTION_INPUT, PW_ID_ANY, flags, params, count)
                     : -errno;
    if (result >= 0)
        return stream;
    error_set(error, "pw_stream_connect: %s", strerror(-result));
    stream_destroy(stream);
    return NULL;
}

void stream_destroy(struct stream *stream)
{
    if (!stream)
        return;
    stream->muted = true;
    pw_stream_destroy(stream->pw); // still listening, to hear of each buffer that goes
    if (stream->arrival)
        pw_loop_destroy_source(stream->setup.loop, stream->arrival);
    if (stream->pool_timer)
        pw_loop_destroy_source(stream->setup.loop, stream->pool_timer);
    close_fd(&stream->sync_device);
    free(stream);
}

void stream_mute(struct stream *stream)
{
    stream->muted = true;
}

uint32_t stream_node_id(const struct stream *stream)
{
    return pw_stream_get_node_id(stream->pw);
}
