#include "source.h"

#include <spa/param/video/format-utils.h>
#include <time.h>
#include <unistd.h>

#include "fail.h"
#include "peers.h"

// No event tells that a consumer has let go of a buffer.
#define POLL_INTERVAL (SECOND / 5000)
// A consumer that was stopped or killed never completes its cycle.
#define CYCLE_LIMIT (2 * SECOND)
#define PROBE_LIMIT (SECOND / 4)

int64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * SECOND + time.tv_nsec;
}

static void on_format(void *data, uint32_t id, const struct spa_pod *format)
{
    struct source *source = data;
    if (id != SPA_PARAM_Format || !format)
        return;
    const struct offer *offer = &source->offer;
    const struct spa_pod_prop *modifier =
        spa_pod_find_prop(format, NULL, SPA_FORMAT_VIDEO_modifier);
    source->layout = offer->layout;
    source->memory = offer->modifier_count && !modifier ? &memfd_memory : offer->memory;

    struct params params;
    bool dmabuf = source->memory->type == SPA_DATA_DmaBuf;
    if (dmabuf)
        source->layout.modifier = offer_choose_modifier(offer, modifier);
    if (dmabuf && modifier && modifier->flags & SPA_POD_PROP_FLAG_DONT_FIXATE)
        offer_formats(offer, &source->layout.modifier, &params);
    else
        offer_buffers(offer, source->memory, &params);
    pw_stream_update_params(source->stream, params.pods, params.count);
}

static void on_add_buffer(void *data, struct pw_buffer *added)
{
    struct source *source = data;
    if (source->buffer_count == MAX_BUFFERS)
        fail("PipeWire made more buffers than were offered");
    if (source->buffer_count == 0) {
        source->negotiations++;
        peers_await_links(source->peers, pw_stream_get_node_id(source->stream));
    }
    struct buffer *buffer = &source->buffers[source->buffer_count++];
    *buffer = (struct buffer){.pw = added, .memory = source->memory, .layout = source->layout};
    added->user_data = buffer;
    buffer->memory->add(buffer);
    sync_add(buffer);
    if (buffer->layout.hollow && source->negotiations == 1)
        added->buffer->datas->type = SPA_ID_INVALID;
}

// A pool is always removed as a whole.
static void on_remove_buffer(void *data, struct pw_buffer *removed)
{
    struct source *source = data;
    struct buffer *buffer = removed->user_data;
    source->next = NULL;
    sync_remove(buffer);
    if (buffer->memory->remove)
        buffer->memory->remove(buffer);
    source->buffer_count--;
}

static void on_cycle_done(void *data)
{
    struct source *source = data;
    source->events_due--;
}

static void on_cycle(void *data)
{
    struct source *source = data;
    if (!source->offer.follows || source->next)
        return;
    struct pw_buffer *buffer = pw_stream_dequeue_buffer(source->stream);
    source->next = buffer ? buffer->user_data : NULL;
}

static void on_synced(void *data, uint32_t id, int sequence)
{
    struct source *source = data;
    if (id == PW_ID_CORE && sequence == source->awaited_sync)
        source->awaited_sync = 0;
}

static void on_input(void *data, int fd, uint32_t mask)
{
    struct source *source = data;
    (void)fd, (void)mask;
    source->input_waits = true;
}

static void on_alarm(void *data, uint64_t expirations)
{
    (void)data, (void)expirations;
}

void source_init(struct source *source, const char *name)
{
    pw_init(NULL, NULL);
    *source = (struct source){.name = name, .loop = pw_loop_new(NULL)};
    if (!source->loop)
        fail("cannot make a PipeWire loop");
    source->alarm = pw_loop_add_timer(source->loop, on_alarm, source);
    pw_loop_enter(source->loop);
}

static void create_stream(struct source *source)
{
    static const struct pw_stream_events events = {
        PW_VERSION_STREAM_EVENTS,      .param_changed = on_format,
        .add_buffer = on_add_buffer,   .remove_buffer = on_remove_buffer,
        .trigger_done = on_cycle_done, .process = on_cycle,
    };
    static const struct pw_core_events core_events = {PW_VERSION_CORE_EVENTS, .done = on_synced};
    source->context = pw_context_new(source->loop, NULL, 0);
    source->core = source->context ? pw_context_connect(source->context, NULL, 0) : NULL;
    if (!source->core)
        fail("cannot connect to PipeWire");
    pw_core_add_listener(source->core, &source->core_listener, &core_events, source);
    source->peers = peers_create(source->core);
    source->stream = pw_stream_new(source->core, source->name,
                                   pw_properties_new(PW_KEY_MEDIA_CLASS, "Video/Source",
                                                     PW_KEY_NODE_NAME, source->name, NULL));
    if (!source->stream)
        fail("cannot make a stream");
    pw_stream_add_listener(source->stream, &source->listener, &events, source);
}

void source_finish(struct source *source)
{
    if (source->stream) {
        pw_stream_destroy(source->stream);
        peers_destroy(source->peers);
        pw_context_destroy(source->context);
    }
    pw_loop_leave(source->loop);
    pw_loop_destroy(source->loop);
    pw_deinit();
}

void source_offer(struct source *source, const struct offer *offer)
{
    struct params params;
    source->offer = *offer;
    offer_formats(offer, NULL, &params);
    if (source->stream) {
        pw_stream_update_params(source->stream, params.pods, params.count);
        return;
    }
    create_stream(source);
    enum pw_stream_flags flags = offer->follows ? 0 : PW_STREAM_FLAG_DRIVER;
    flags |=
        offer->memory == &memptr_memory ? PW_STREAM_FLAG_MAP_BUFFERS : PW_STREAM_FLAG_ALLOC_BUFFERS;
    if (pw_stream_connect(source->stream, PW_DIRECTION_OUTPUT, PW_ID_ANY, flags, params.pods,
                          params.count) < 0)
        fail("cannot connect the stream");
    // Until this is first called, queueing a buffer starts a cycle of its own.
    if (!offer->follows)
        pw_stream_trigger_process(source->stream);
}

bool source_streaming(const struct source *source)
{
    const struct layout *offered = &source->offer.layout, *taken = &source->buffers[0].layout;
    return source->buffer_count && taken->format == offered->format &&
           taken->width == offered->width && taken->height == offered->height &&
           pw_stream_get_state(source->stream, NULL) == PW_STREAM_STATE_STREAMING &&
           peers_listening(source->peers, pw_stream_get_node_id(source->stream));
}

// Handles one batch of events. Returns whether the deadline is still ahead.
static bool turn(struct source *source, int64_t deadline)
{
    struct timespec time = {deadline / SECOND, deadline % SECOND};
    pw_loop_update_timer(source->loop, source->alarm, &time, NULL, true);
    pw_loop_iterate(source->loop, -1);
    return now() < deadline;
}

void source_catch_up(struct source *source)
{
    int64_t deadline = now() + CYCLE_LIMIT;
    source->awaited_sync = source->core ? pw_core_sync(source->core, PW_ID_CORE, 0) : 0;
    while (source->awaited_sync > 0 && turn(source, deadline))
        continue;
}

bool source_idle(struct source *source, int64_t deadline)
{
    struct spa_source *input =
        pw_loop_add_io(source->loop, STDIN_FILENO, SPA_IO_IN | SPA_IO_HUP, false, on_input, source);
    if (!input)
        fail("standard input must be a pipe or a terminal");
    source->input_waits = false;
    while (turn(source, deadline) && !source->input_waits)
        continue;
    pw_loop_destroy_source(source->loop, input);
    return !source->input_waits;
}

bool source_wait(struct source *source, int64_t deadline)
{
    while (!source_streaming(source) && turn(source, deadline))
        continue;
    return source_streaming(source);
}

// PipeWire offers the buffers in turn, and refuses one that is busy.
static struct buffer *dequeue(struct source *source)
{
    for (unsigned i = 0; i < source->buffer_count && !source->next; i++) {
        struct pw_buffer *buffer = pw_stream_dequeue_buffer(source->stream);
        source->next = buffer ? buffer->user_data : NULL;
    }
    struct buffer *buffer = source->next;
    if (!buffer || !sync_released(buffer))
        return NULL;
    source->next = NULL;
    return buffer;
}

static bool await_events(struct source *source, int64_t limit)
{
    int64_t deadline = now() + limit;
    while (source->events_due > 0 && source_streaming(source) && turn(source, deadline))
        continue;
    return source->events_due <= 0;
}

// Waits for the graph, because a cycle that starts before the last has ended loses its buffer.
static bool run_cycle(struct source *source, int events, int64_t limit)
{
    source->events_due = events;
    pw_stream_trigger_process(source->stream);
    return await_events(source, limit);
}

// A consumer joins the graph a moment after it is said to run. An empty cycle tells when. It is
// reported as done twice: when it starts with nothing to send, and when it has come round.
// One that was given up may still come round, and must not pass for the first frame's cycle.
static bool probe(struct source *source)
{
    if (!run_cycle(source, 2, PROBE_LIMIT)) {
        source->late_events += source->events_due;
        return false;
    }
    source->events_due += source->late_events;
    source->late_events = 0;
    await_events(source, PROBE_LIMIT);
    return true;
}

static bool is_heard(struct source *source)
{
    uint32_t node = pw_stream_get_node_id(source->stream);
    unsigned epoch = peers_epoch(source->peers, node);
    if (source->heard_epoch != epoch && source_streaming(source) && probe(source))
        source->heard_epoch = epoch;
    return source->heard_epoch == peers_epoch(source->peers, node) && source_streaming(source);
}

static unsigned count_free(const struct source *source)
{
    unsigned count = 0;
    for (unsigned i = 0; i < source->buffer_count; i++) {
        const struct spa_meta_busy *busy =
            spa_buffer_find_meta_data(source->buffers[i].pw->buffer, SPA_META_Busy, sizeof(*busy));
        count += &source->buffers[i] == source->next || !busy ||
                 __atomic_load_n(&busy->count, __ATOMIC_ACQUIRE) == 0;
    }
    return count;
}

struct buffer *source_take(struct source *source)
{
    return (source->offer.follows ? source->next != NULL : is_heard(source)) ? dequeue(source)
                                                                             : NULL;
}

// A consumer's stream retires one returned buffer a cycle, and ignores a buffer that comes round
// again before that. This happens once it has held the whole pool, so one buffer is kept spare.
struct buffer *source_take_surely(struct source *source, int64_t deadline)
{
    while (source_wait(source, deadline) && now() < deadline) {
        struct buffer *buffer = is_heard(source) && count_free(source) > 1 ? dequeue(source) : NULL;
        if (buffer)
            return buffer;
        turn(source, now() + POLL_INTERVAL);
    }
    return NULL;
}

void source_send(struct source *source, struct buffer *buffer, enum hold hold)
{
    sync_submit(buffer, hold);
    pw_stream_queue_buffer(source->stream, buffer->pw);
    if (!source->offer.follows)
        run_cycle(source, 1, CYCLE_LIMIT);
}
