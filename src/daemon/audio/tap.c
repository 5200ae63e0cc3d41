#include "daemon/audio/tap.h"

#include <errno.h>
#include <spa/param/audio/format-utils.h>
#include <spa/utils/result.h>
#include <spa/utils/ringbuffer.h>

#include "base/clock.h"

enum {
    QUEUE_SIZE = 1 << 20,      // 2.7 s of stereo, 0.7 s of surround
    SETTLING = SOUND_RATE / 2, // frames
    HEADER_SIZE = offsetof(struct chunk, samples)
};

struct tap {
    const struct tap_events *events;
    void *data;
    enum node_kind kind;
    struct pw_loop *loop;
    struct spa_source *arrival;
    struct pw_stream *stream;
    struct spa_hook listener;
    bool closing;
    int64_t frames;     // so far
    struct mixer mixer; // from the node's channels; changes only while the stream is paused

    // Chunks, each cut to its length. The data thread writes and the loop reads.
    struct spa_ringbuffer queue;
    uint8_t queued[QUEUE_SIZE];
};

static int64_t duration_of(int64_t frames)
{
    return frames * SECOND / SOUND_RATE;
}

static uint32_t size_of(const struct chunk *chunk)
{
    return HEADER_SIZE + sizeof(float) * chunk->frames * chunk->channels;
}

// What does not fit is lost, and the next chunk's time shows the gap.
static void enqueue(struct tap *tap, const struct chunk *chunk)
{
    uint32_t index, size = size_of(chunk);
    if (spa_ringbuffer_get_write_index(&tap->queue, &index) + size > QUEUE_SIZE)
        return;
    spa_ringbuffer_write_data(&tap->queue, tap->queued, QUEUE_SIZE, index % QUEUE_SIZE, chunk,
                              size);
    spa_ringbuffer_write_update(&tap->queue, (int32_t)(index + size));
}

static bool dequeue(struct tap *tap, struct chunk *chunk)
{
    uint32_t index;
    if (spa_ringbuffer_get_read_index(&tap->queue, &index) <= 0)
        return false;
    uint32_t offset = index % QUEUE_SIZE;
    spa_ringbuffer_read_data(&tap->queue, tap->queued, QUEUE_SIZE, offset, chunk, HEADER_SIZE);
    spa_ringbuffer_read_data(&tap->queue, tap->queued, QUEUE_SIZE, offset, chunk, size_of(chunk));
    spa_ringbuffer_read_update(&tap->queue, (int32_t)(index + size_of(chunk)));
    return true;
}

// The graph's cycle starts when a source has heard its frames, and when the others' begin to play.
static int64_t time_of_first(struct tap *tap, int frames)
{
    struct pw_time graph = {0};
    pw_stream_get_time_n(tap->stream, &graph, sizeof(graph));
    int64_t now = clock_now();
    bool on_our_clock = graph.now <= now && graph.now > now - SECOND;
    int64_t cycle = on_our_clock ? graph.now : now;
    return tap->kind == NODE_SOURCE ? cycle - duration_of(frames) : cycle;
}

static void read_buffer(struct tap *tap, const struct spa_data *block)
{
    const struct mixer *mixer = &tap->mixer;
    if (!block->data || !mixer->inputs)
        return;
    uint32_t offset = SPA_MIN(block->chunk->offset, block->maxsize);
    int frames =
        (int)(SPA_MIN(block->chunk->size, block->maxsize - offset) / sizeof(float)) / mixer->inputs;
    const float *samples = SPA_PTROFF(block->data, offset, const float);
    int64_t time = time_of_first(tap, frames);

    struct chunk chunk;
    for (int done = 0; done < frames; done += chunk.frames) {
        chunk.time = time + duration_of(done);
        chunk.frames = min_int(frames - done, CHUNK_FRAMES_MAX);
        chunk.channels = mixer->outputs;
        mixer_run(mixer, &samples[done * mixer->inputs], chunk.frames, chunk.samples);
        enqueue(tap, &chunk);
    }
}

// On the data thread.
static void on_process(void *data)
{
    struct tap *tap = data;
    for (struct pw_buffer *buffer; (buffer = pw_stream_dequeue_buffer(tap->stream));) {
        read_buffer(tap, &buffer->buffer->datas[0]);
        pw_stream_queue_buffer(tap->stream, buffer);
    }
    pw_loop_signal_event(tap->loop, tap->arrival);
}

// Short cycles cut the delay, but every program on the sink gets them too. One that moves to a new
// default sink ahead of the tap would see its cycle grow and, while that is half filled, shrink.
// Before PipeWire 1.4 that silences or crashes it. So they are asked for once all have settled.
static void shorten_cycles(struct tap *tap)
{
    struct spa_dict_item latency[] = {{PW_KEY_NODE_LATENCY, "512/48000"}};
    pw_stream_update_properties(tap->stream, &SPA_DICT_INIT_ARRAY(latency));
}

// It leaves what arrives meanwhile to the loop's next turn: on a machine that is too slow for the
// sound, the queue never runs empty, and all else would wait for ever.
static void on_arrival(void *data, UNUSED uint64_t count)
{
    struct tap *tap = data;
    int64_t before = tap->frames;
    uint32_t index;
    int32_t left = spa_ringbuffer_get_read_index(&tap->queue, &index);
    for (struct chunk chunk; left > 0 && dequeue(tap, &chunk); left -= (int32_t)size_of(&chunk)) {
        tap->events->chunk(tap->data, &chunk);
        tap->frames += chunk.frames;
    }
    if (before < SETTLING && tap->frames >= SETTLING)
        shorten_cycles(tap);
}

static void on_state_changed(void *data, UNUSED enum pw_stream_state old,
                             enum pw_stream_state state, const char *error)
{
    struct tap *tap = data;
    if (tap->closing)
        return;
    if (state == PW_STREAM_STATE_STREAMING)
        tap->events->linked(tap->data);
    else if (state == PW_STREAM_STATE_ERROR || state == PW_STREAM_STATE_UNCONNECTED)
        tap->events->broken(tap->data, error ? error : "PipeWire has removed it");
}

static void on_param_changed(void *data, uint32_t id, const struct spa_pod *param)
{
    struct tap *tap = data;
    struct spa_audio_info_raw raw = {0};
    if (id != SPA_PARAM_Format || !param || spa_format_audio_raw_parse(param, &raw) < 0)
        return;
    if (raw.channels > MIXER_INPUTS_MAX)
        tap->events->broken(tap->data, "the node has too many channels");
    else
        mixer_init(&tap->mixer, (int)raw.channels, raw.position,
                   raw.channels > 2 ? SOUND_CHANNELS_MAX : 2);
}

static const struct pw_stream_events stream_events = {
    PW_VERSION_STREAM_EVENTS, .state_changed = on_state_changed, .param_changed = on_param_changed,
    .process = on_process};

static struct pw_properties *properties_for(const struct audio_node *node)
{
    // Without the last three, a session manager that misses the node links a microphone instead.
    struct pw_properties *properties =
        pw_properties_new(PW_KEY_MEDIA_TYPE, "Audio", PW_KEY_MEDIA_CATEGORY, "Capture",
                          PW_KEY_NODE_NAME, "punktd-sound", PW_KEY_STREAM_CAPTURE_SINK,
                          node->kind == NODE_SINK ? "true" : "false", PW_KEY_NODE_DONT_RECONNECT,
                          "true", "node.dont-fallback", "true", "node.dont-move", "true", NULL);
    if (properties)
        pw_properties_setf(properties, PW_KEY_TARGET_OBJECT, "%" PRIu64, node->serial);
    return properties;
}

// PipeWire converts the rate. The channels stay the node's own, so that subscribers with any layout
// come and go without a new link.
static int connect_stream(struct pw_stream *stream)
{
    uint8_t bytes[1024];
    struct spa_pod_builder builder = SPA_POD_BUILDER_INIT(bytes, sizeof(bytes));
    struct spa_audio_info_raw raw = {.format = SPA_AUDIO_FORMAT_F32, .rate = SOUND_RATE};
    const struct spa_pod *format = spa_format_audio_raw_build(&builder, SPA_PARAM_EnumFormat, &raw);
    return pw_stream_connect(stream, PW_DIRECTION_INPUT, PW_ID_ANY,
                             PW_STREAM_FLAG_AUTOCONNECT | PW_STREAM_FLAG_DONT_RECONNECT |
                                 PW_STREAM_FLAG_MAP_BUFFERS | PW_STREAM_FLAG_RT_PROCESS,
                             &format, 1);
}

struct tap *tap_create(struct pw_core *core, const struct audio_node *node,
                       const struct tap_events *events, void *data, struct error *error)
{
    struct tap *tap = NEW(struct tap);
    tap->events = events;
    tap->data = data;
    tap->kind = node->kind;
    tap->loop = pw_context_get_main_loop(pw_core_get_context(core));
    tap->arrival = pw_loop_add_event(tap->loop, on_arrival, tap);
    if (tap->arrival)
        tap->stream = pw_stream_new(core, "punktd", properties_for(node));
    if (tap->stream)
        pw_stream_add_listener(tap->stream, &tap->listener, &stream_events, tap);

    int result = tap->stream ? connect_stream(tap->stream) : -errno;
    if (result >= 0)
        return tap;
    error_set(error, "%s", spa_strerror(result));
    tap_destroy(tap);
    return NULL;
}

void tap_destroy(struct tap *tap)
{
    if (!tap)
        return;
    tap->closing = true;
    if (tap->stream)
        pw_stream_destroy(tap->stream);
    if (tap->arrival)
        pw_loop_destroy_source(tap->loop, tap->arrival);
    free(tap);
}

uint32_t tap_node_id(struct tap *tap)
{
    return pw_stream_get_node_id(tap->stream);
}

int tap_channels(const struct tap *tap)
{
    return tap->mixer.inputs ? mixer_channels_needed(&tap->mixer) : 0;
}
