// Whatever changes is acted on by update(), from a timer, so nothing is destroyed from within its
// own event.
#include "daemon/audio/audio.h"

#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "daemon/audio/context.h"
#include "daemon/audio/encoder.h"
#include "daemon/audio/graph.h"

#define RETRY_DELAY (500 * MILLISECOND)
#define CONNECTING "connecting to PipeWire"

// An encoder, for all who ask for the same.
struct audio_stream {
    struct spa_list link;
    struct audio *audio;
    struct audio_params params;
    struct audio_encoder *encoder;
    struct spa_list subscribers;
};

struct audio_subscriber {
    struct spa_list link;
    struct audio_stream *stream;
    audio_callback *callback; // NULL: it has left, and is yet to be freed
    void *data;
};

struct audio_target {
    bool has_desktop;
    char source[256], socket[108];
};

struct audio {
    sd_event *loop;
    struct timer update;
    struct spa_list streams;
    int subscriber_count;
    struct audio_target target;
    char detail[512];

    struct audio_context pipewire;
    struct graph *graph;
    bool is_stale; // the graph is broken, or follows an earlier target
};

// NULL: it should capture.
static const char *why_idle(const struct audio *audio)
{
    if (!audio->subscriber_count)
        return "nothing takes sound";
    if (strcmp(audio->target.source, "none") == 0)
        return "turned off in the config";
    return audio->target.has_desktop ? NULL : "waiting for the desktop";
}

const char *audio_detail(const struct audio *audio)
{
    const char *reason = why_idle(audio);
    return reason ? reason : audio->detail;
}

static void on_state(void *data, const char *detail, const char *advice)
{
    struct audio *audio = data;
    if (audio->is_stale || strncmp(detail, audio->detail, sizeof(audio->detail) - 1) == 0)
        return;
    TEXT_COPY(audio->detail, detail);
    if (advice)
        log_warning("sound: %s; %s", detail, advice);
    else
        log_info("sound: %s", detail);
}

static void on_broken(void *data, const char *detail)
{
    struct audio *audio = data;
    if (audio->is_stale)
        return;
    on_state(audio, detail, NULL);
    audio->is_stale = true;
    timer_start(&audio->update, RETRY_DELAY);
}

static void on_chunk(void *data, const struct chunk *chunk)
{
    struct audio *audio = data;
    struct audio_stream *stream;
    spa_list_for_each (stream, &audio->streams, link)
        if (!audio->is_stale)
            audio_encoder_add(stream->encoder, chunk);
}

static const struct graph_events graph_events = {on_chunk, on_state, on_broken};

static void start_capture(struct audio *audio)
{
    struct error error;
    if (audio_context_open(&audio->pipewire, audio->loop, &error))
        audio->graph = graph_create(audio->pipewire.context, audio->target.socket,
                                    audio->target.source, &graph_events, audio, &error);
    if (!audio->graph)
        on_broken(audio, error.text);
}

// Frees the subscribers that have left, or all, and the stream with its last one.
static void prune(struct audio_stream *stream, bool all)
{
    struct audio_subscriber *subscriber, *next;
    spa_list_for_each_safe (subscriber, next, &stream->subscribers, link) {
        if (all || !subscriber->callback) {
            spa_list_remove(&subscriber->link);
            free(subscriber);
        }
    }
    if (!spa_list_is_empty(&stream->subscribers))
        return;
    spa_list_remove(&stream->link);
    audio_encoder_destroy(stream->encoder);
    free(stream);
}

static int most_channels(const struct audio *audio)
{
    int channels = 0;
    const struct audio_stream *stream;
    spa_list_for_each (stream, &audio->streams, link)
        channels = max_int(channels, stream->params.channels);
    return channels;
}

static void update(void *data)
{
    struct audio *audio = data;
    struct audio_stream *stream, *next;
    spa_list_for_each_safe (stream, next, &audio->streams, link)
        prune(stream, false);

    if (audio->is_stale || why_idle(audio)) {
        graph_destroy(audio->graph);
        audio->graph = NULL;
        audio->is_stale = false;
    }
    if (why_idle(audio)) {
        audio_context_close(&audio->pipewire);
        TEXT_COPY(audio->detail, CONNECTING);
    } else if (!audio->graph) {
        start_capture(audio);
    }
    if (audio->graph)
        graph_set_channels(audio->graph, most_channels(audio));
}

struct audio *audio_create(sd_event *loop)
{
    struct audio *audio = NEW(struct audio);
    *audio = (struct audio){.loop = loop, .detail = CONNECTING};
    spa_list_init(&audio->streams);
    timer_init(&audio->update, loop, update, audio);
    return audio;
}

void audio_destroy(struct audio *audio)
{
    if (!audio)
        return;
    graph_destroy(audio->graph);
    audio_context_close(&audio->pipewire);
    struct audio_stream *stream, *next;
    spa_list_for_each_safe (stream, next, &audio->streams, link)
        prune(stream, true);
    timer_finish(&audio->update);
    free(audio);
}

void audio_set_source(struct audio *audio, const char *source, const char *pipewire_socket)
{
    struct audio_target target = {.has_desktop = pipewire_socket != NULL};
    TEXT_COPY(target.source, source);
    TEXT_COPY(target.socket, pipewire_socket ? pipewire_socket : "");
    if (memcmp(&target, &audio->target, sizeof(target)) == 0)
        return;
    audio->target = target;
    audio->is_stale = true;
    TEXT_COPY(audio->detail, CONNECTING);
    timer_start(&audio->update, 0);
}

const char *audio_socket(const struct audio *audio)
{
    return audio->target.has_desktop ? audio->target.socket : NULL;
}

static void on_packet(void *data, const struct sound_packet *packet)
{
    struct audio_stream *stream = data;
    struct audio_subscriber *subscriber;
    spa_list_for_each (subscriber, &stream->subscribers, link)
        if (subscriber->callback)
            subscriber->callback(subscriber->data, packet);
}

static bool params_equal(const struct audio_params *a, const struct audio_params *b)
{
    return a->channels == b->channels && a->packet_ms == b->packet_ms &&
           a->constant_rate == b->constant_rate && a->bitrate == b->bitrate &&
           a->uncoupled == b->uncoupled;
}

static struct audio_stream *stream_for(struct audio *audio, const struct audio_params *params)
{
    struct audio_stream *stream;
    spa_list_for_each (stream, &audio->streams, link)
        if (params_equal(&stream->params, params))
            return stream;

    struct error error;
    stream = NEW(struct audio_stream);
    *stream = (struct audio_stream){.audio = audio, .params = *params};
    stream->encoder = audio_encoder_create(params, on_packet, stream, &error);
    if (!stream->encoder) {
        log_error("sound: %s", error.text);
        free(stream);
        return NULL;
    }
    spa_list_init(&stream->subscribers);
    spa_list_append(&audio->streams, &stream->link);
    return stream;
}

struct audio_subscriber *audio_subscribe(struct audio *audio, const struct audio_params *params,
                                         audio_callback *callback, void *data)
{
    struct audio_stream *stream = stream_for(audio, params);
    if (!stream)
        return NULL;
    struct audio_subscriber *subscriber = NEW(struct audio_subscriber);
    *subscriber = (struct audio_subscriber){.stream = stream, .callback = callback, .data = data};
    spa_list_append(&stream->subscribers, &subscriber->link);
    audio->subscriber_count++;
    timer_start(&audio->update, 0);
    return subscriber;
}

void audio_unsubscribe(struct audio_subscriber *subscriber)
{
    if (!subscriber)
        return;
    subscriber->callback = NULL;
    subscriber->stream->audio->subscriber_count--;
    timer_start(&subscriber->stream->audio->update, 0);
}
