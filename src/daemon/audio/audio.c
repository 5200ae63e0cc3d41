// Whatever changes is acted on by update(), from a timer, so nothing is destroyed from within its
// own event.
#include "daemon/audio/audio.h"

#include "base/log.h"
#include "base/pipewire.h"
#include "base/text.h"
#include "base/timer.h"
#include "config/config.h"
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

// Of the desktop's sound, or of the microphone.
struct capture {
    struct audio *audio;
    const char *title, *key; // in the log, and in the config
    char name[256];          // as for nodes_find(), or none
    int subscriber_count;
    char detail[512];
    struct graph *graph;
    bool is_stale; // the graph is broken, or follows an earlier name or socket
};

struct audio {
    sd_event *loop;
    struct timer update, blend;
    bool is_blend_due;
    struct spa_list streams;
    bool has_desktop;
    char socket[108];
    struct pipewire_client pipewire;
    struct capture desktop, microphone;
    char detail[1100];
};

// NULL: it should capture.
static const char *why_idle(const struct capture *capture)
{
    const struct audio *audio = capture->audio;
    if (!capture->subscriber_count)
        return "nothing takes sound";
    if (strcmp(capture->name, "none") == 0)
        return "turned off in the config";
    if (capture == &audio->microphone && strcmp(capture->name, audio->desktop.name) == 0)
        return "it is the source already";
    return audio->has_desktop ? NULL : "waiting for the desktop";
}

static const char *detail_of(const struct capture *capture)
{
    const char *reason = why_idle(capture);
    return reason ? reason : capture->detail;
}

const char *audio_detail(struct audio *audio)
{
    TEXT_COPY(audio->detail, detail_of(&audio->desktop));
    if (audio->microphone.subscriber_count && strcmp(audio->microphone.name, "none") != 0)
        text_append(audio->detail, sizeof audio->detail, "; microphone: %s",
                    detail_of(&audio->microphone));
    return audio->detail;
}

int audio_channels(const struct audio *audio)
{
    const struct capture *desktop = &audio->desktop;
    if (strcmp(desktop->name, "none") == 0)
        return 2;
    if (strcmp(desktop->detail, CONNECTING) == 0)
        return 0;
    return desktop->graph && !desktop->is_stale ? graph_node_channels(desktop->graph) : 2;
}

static void on_state(void *data, const char *detail, const char *names)
{
    struct capture *capture = data;
    if (capture->is_stale || strncmp(detail, capture->detail, sizeof(capture->detail) - 1) == 0)
        return;
    TEXT_COPY(capture->detail, detail);
    if (names)
        log_warning("%s: %s; until it appears there is no %s. [audio] %s can now be auto, none%s",
                    capture->title, detail, capture->title, capture->key, names);
    else
        log_info("%s: %s", capture->title, detail);
}

static void on_broken(void *data, const char *detail)
{
    struct capture *capture = data;
    if (capture->is_stale)
        return;
    on_state(capture, detail, NULL);
    capture->is_stale = true;
    timer_start(&capture->audio->update, RETRY_DELAY);
}

static void blend(void *data)
{
    struct audio *audio = data;
    audio->is_blend_due = false;
    struct audio_stream *stream;
    spa_list_for_each (stream, &audio->streams, link)
        audio_encoder_blend(stream->encoder);
}

static void on_chunk(void *data, const struct chunk *chunk)
{
    struct capture *capture = data;
    struct audio *audio = capture->audio;
    struct audio_stream *stream;
    spa_list_for_each (stream, &audio->streams, link) {
        if (!capture->is_stale && capture == &audio->desktop)
            audio_encoder_add(stream->encoder, chunk);
        else if (!capture->is_stale)
            audio_encoder_add_microphone(stream->encoder, chunk);
    }
    // After the loop was held up, one capture delivers all that it has before the other does.
    if (!audio->microphone.graph) {
        blend(audio);
    } else if (!audio->is_blend_due) {
        audio->is_blend_due = true;
        timer_start(&audio->blend, 0);
    }
}

static const struct graph_events graph_events = {on_chunk, on_state, on_broken};

static void update_capture(struct capture *capture)
{
    struct audio *audio = capture->audio;
    if (capture->is_stale || why_idle(capture)) {
        graph_destroy(capture->graph);
        capture->graph = NULL;
        capture->is_stale = false;
    }
    if (why_idle(capture))
        TEXT_COPY(capture->detail, CONNECTING);
    if (why_idle(capture) || capture->graph)
        return;
    struct error error;
    if (pipewire_client_open(&audio->pipewire, audio->loop, &error))
        capture->graph = graph_create(audio->pipewire.context, audio->socket, capture->name,
                                      &graph_events, capture, &error);
    if (!capture->graph)
        on_broken(capture, error.text);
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
        if (!stream->params.for_output)
            channels = max_int(channels, stream->params.channels);
    return channels;
}

static void update(void *data)
{
    struct audio *audio = data;
    struct audio_stream *stream, *next;
    spa_list_for_each_safe (stream, next, &audio->streams, link)
        prune(stream, false);

    update_capture(&audio->desktop);
    update_capture(&audio->microphone);
    if (why_idle(&audio->desktop) && why_idle(&audio->microphone))
        pipewire_client_close(&audio->pipewire);
    if (audio->desktop.graph)
        graph_set_channels(audio->desktop.graph, most_channels(audio));
}

struct audio *audio_create(sd_event *loop)
{
    struct audio *audio = NEW(struct audio);
    *audio = (struct audio){
        .loop = loop,
        .desktop = {audio, "sound", "source", .detail = CONNECTING},
        .microphone = {audio, "microphone", "microphone", "none", .detail = CONNECTING},
    };
    spa_list_init(&audio->streams);
    timer_init(&audio->update, loop, update, audio);
    timer_init(&audio->blend, loop, blend, audio);
    return audio;
}

void audio_destroy(struct audio *audio)
{
    if (!audio)
        return;
    graph_destroy(audio->desktop.graph);
    graph_destroy(audio->microphone.graph);
    pipewire_client_close(&audio->pipewire);
    struct audio_stream *stream, *next;
    spa_list_for_each_safe (stream, next, &audio->streams, link)
        prune(stream, true);
    timer_finish(&audio->update);
    timer_finish(&audio->blend);
    free(audio);
}

static void restart(struct capture *capture)
{
    capture->is_stale = true;
    TEXT_COPY(capture->detail, CONNECTING);
    timer_start(&capture->audio->update, 0);
}

static void set_name(struct capture *capture, const char *name)
{
    if (strcmp(name, capture->name) == 0)
        return;
    TEXT_COPY(capture->name, name);
    restart(capture);
}

void audio_set_source(struct audio *audio, const char *source, const char *pipewire_socket)
{
    set_name(&audio->desktop, source);
    const char *socket = pipewire_socket ? pipewire_socket : "";
    if (audio->has_desktop == (pipewire_socket != NULL) && strcmp(socket, audio->socket) == 0)
        return;
    audio->has_desktop = pipewire_socket != NULL;
    TEXT_COPY(audio->socket, socket);
    restart(&audio->desktop);
    restart(&audio->microphone);
}

void audio_set_microphone(struct audio *audio, const char *microphone)
{
    set_name(&audio->microphone, strcmp(microphone, "auto") == 0 ? DEFAULT_MICROPHONE : microphone);
}

const char *audio_socket(const struct audio *audio)
{
    return audio->has_desktop ? audio->socket : NULL;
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
           a->uncoupled == b->uncoupled && a->for_output == b->for_output;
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

static void count_subscriber(const struct audio_stream *stream, int change)
{
    struct audio *audio = stream->audio;
    audio->desktop.subscriber_count += change;
    audio->microphone.subscriber_count += stream->params.for_output ? change : 0;
    timer_start(&audio->update, 0);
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
    count_subscriber(stream, 1);
    return subscriber;
}

void audio_unsubscribe(struct audio_subscriber *subscriber)
{
    if (!subscriber)
        return;
    subscriber->callback = NULL;
    count_subscriber(subscriber->stream, -1);
}

void audio_drain_and_unsubscribe(struct audio_subscriber *subscriber)
{
    if (subscriber)
        audio_encoder_drain(subscriber->stream->encoder, subscriber->callback, subscriber->data);
    audio_unsubscribe(subscriber);
}
