#include "daemon/output/outputs.h"

#include "base/json.h"
#include "base/text.h"
#include "daemon/audio/audio.h"
#include "daemon/output/output.h"
#include "daemon/output/retired.h"
#include "daemon/stream/streams.h"
#include "daemon/stream/subscriber.h"

#define CHECK_INTERVAL (100 * MILLISECOND)
// Streaming servers cut their segments at keyframes, and ask for one every two seconds.
#define STEADY_KEYFRAMES (2 * SECOND)
#define SEEKABLE_KEYFRAMES (3 * SECOND)
// A container learns how long a picture lasted only from the next, and may be cut off at any time.
#define CONTAINER_MIN_FPS 5.0

enum {
    RECORDING,
    PUSH,
    OUTPUT_COUNT
};

struct feed {
    struct output *output;   // NULL: not configured
    enum output_state state; // as of the last check
    struct subscriber video;
    struct audio_subscriber *sound;
};

struct outputs {
    struct host *host;
    struct timer check;
    struct feed feeds[OUTPUT_COUNT];
};

static bool is_alive(const struct feed *feed)
{
    return feed->output && feed->state != OUTPUT_CLOSED && feed->state != OUTPUT_FAILED;
}

static bool is_active(void *service)
{
    const struct outputs *outputs = service;
    return is_alive(&outputs->feeds[RECORDING]) || is_alive(&outputs->feeds[PUSH]);
}

static void on_video(void *data, const struct video_packet *packet)
{
    struct feed *feed = data;
    if (!output_video(feed->output, packet))
        subscriber_count_drop(&feed->video);
}

static void on_sound(void *data, const struct sound_packet *packet)
{
    output_sound(((struct feed *)data)->output, packet);
}

static void cut_off(struct feed *feed)
{
    unsubscribe(&feed->video);
    audio_unsubscribe(feed->sound);
    feed->sound = NULL;
}

// One whose server or reader is not there holds no encoder.
static void follow_state(struct outputs *outputs, int index)
{
    struct feed *feed = &outputs->feeds[index];
    struct subscriber *video = &feed->video;
    if (!is_alive(feed) || feed->state == OUTPUT_CONNECTING) {
        cut_off(feed);
        return;
    }
    const struct sink_settings *settings = output_settings(feed->output);
    bool is_steady = index == PUSH || settings->container->constant_rate;
    bool is_seekable = settings->container->muxer;
    video->min_fps =
        is_steady ? fraction_value(video->params.fps) : is_seekable * CONTAINER_MIN_FPS;
    video->keyframe_interval = is_steady ? STEADY_KEYFRAMES : is_seekable * SEEKABLE_KEYFRAMES;
    subscribe(outputs->host->streams, video);
    if (settings->sound && !feed->sound)
        feed->sound = audio_subscribe(outputs->host->audio, &AUDIO_STEREO, on_sound, feed);
}

static void check(void *data)
{
    struct outputs *outputs = data;
    bool is_connecting = false;
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        struct feed *feed = &outputs->feeds[i];
        if (!is_alive(feed))
            continue;
        feed->state = output_state(feed->output);
        output_note_stream(feed->output, subscriber_refusal(&feed->video));
        is_connecting |= feed->state == OUTPUT_CONNECTING;
        follow_state(outputs, i);
        if (feed->video.streams && output_wants_keyframe(feed->output))
            subscriber_request_keyframe(&feed->video, feed->state != OUTPUT_SKIPPING);
        if (!is_active(outputs))
            outputs->host->service_ended(outputs->host, feed->state == OUTPUT_FAILED);
    }
    streams_stand_by(outputs->host->streams, is_connecting);
    if (retired_outputs_reap() || is_active(outputs))
        timer_start(&outputs->check, CHECK_INTERVAL);
}

static void *create(struct host *host)
{
    struct outputs *outputs = NEW(struct outputs);
    outputs->host = host;
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        struct feed *feed = &outputs->feeds[i];
        feed->video = (struct subscriber){
            .kind = SUBSCRIBER_OUTPUT, .flow = FLOW_READY, .packet = on_video, .data = feed};
        TEXT_COPY(feed->video.name, i == PUSH ? "push" : "record");
    }
    timer_init(&outputs->check, host->loop, check, outputs);
    return outputs;
}

static void destroy(void *service)
{
    struct outputs *outputs = service;
    timer_finish(&outputs->check);
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        cut_off(&outputs->feeds[i]);
        retire_output(outputs->feeds[i].output);
    }
    free(outputs);
}

// A virtual monitor follows the client with control, and an output keeps the configured size.
static void ask_for(struct subscriber *video, const struct config *config,
                    const struct video_settings *settings, bool has_own_bitrate)
{
    struct stream_params *params = &video->params;
    *params = stream_params_from(config);
    params->keeps_size = !settings->size.width;
    params->size = settings->size;
    params->fps = settings->fps;
    params->codec_format.codec = settings->codec;
    video->decodes = (struct codec_formats){.count = 1, .list = {params->codec_format}};
    video->bitrate = has_own_bitrate ? settings->bitrate : 0;
}

static void configure_feed(struct outputs *outputs, int index, const struct config *config)
{
    struct feed *feed = &outputs->feeds[index];
    bool is_push = index == PUSH;
    struct video_settings video = is_push ? config_push_video(config) : config_record_video(config);
    struct sink_settings settings = {.fps = video.fps, .bitrate = video.bitrate};
    TEXT_COPY(settings.destination, is_push ? config->push_url : config->record_path);
    settings.container = container_of(settings.destination);
    settings.sound = settings.container && settings.container->muxer &&
                     strcmp(config->audio_source, "none") != 0;
    if (!is_alive(feed) || !output_fits(feed->output, &settings)) {
        cut_off(feed);
        retire_output(feed->output);
        feed->output = settings.container ? output_create(&settings) : NULL;
        feed->state = is_push ? OUTPUT_CONNECTING : OUTPUT_STARTING;
    }
    ask_for(&feed->video, config, &video,
            (is_push ? &config->push_video : &config->record_video)->bitrate[0]);
    follow_state(outputs, index);
}

// An output that cannot start takes its place all the same, as one that has failed.
static bool configure(void *service, const struct config *config, UNUSED struct error *error)
{
    struct outputs *outputs = service;
    for (int i = 0; i < OUTPUT_COUNT; i++)
        configure_feed(outputs, i, config);
    timer_start(&outputs->check, 0);
    return true;
}

static json_t *describe_feed(const struct feed *feed)
{
    const char *refusal = subscriber_refusal(&feed->video);
    output_note_stream(feed->output, refusal);
    json_t *object = output_describe(feed->output);
    if (refusal)
        json_object_update_new(
            object, json_pack("{ss so}", "state", "failed", "error", json_from_text(refusal)));
    return object;
}

static void describe(void *service, json_t *status)
{
    const struct feed *feeds = ((struct outputs *)service)->feeds;
    json_t *list = json_array();
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        if (feeds[i].output)
            json_array_append_new(list, describe_feed(&feeds[i]));
    }
    json_t *name = json_object_get(json_array_get(list, RECORDING), "name");
    bool records = is_alive(&feeds[RECORDING]) && feeds[RECORDING].state != OUTPUT_INTERRUPTED &&
                   !subscriber_refusal(&feeds[RECORDING].video);
    json_object_set(status, "recording", records ? name : json_null());
    json_object_set_new(status, "outputs", list);
}

const struct service_type outputs_service = {
    .create = create,
    .destroy = destroy,
    .configure = configure,
    .is_active = is_active,
    .describe = describe,
};
