#include "daemon/output/feed.h"

#include "base/json.h"
#include "base/text.h"
#include "config/url.h"
#include "daemon/audio/audio.h"
#include "daemon/output/retired.h"

// Streaming servers cut their segments at keyframes, and ask for one every two seconds.
#define STEADY_KEYFRAMES (2 * SECOND)
#define SEEKABLE_KEYFRAMES (3 * SECOND)
#define INGEST_FORMAT ((struct codec_format){CODEC_H264, .depth = 8})
// How long frames may wait for PipeWire to tell whether the sound is surround.
#define CHANNELS_PATIENCE (2 * SECOND)

bool feed_is_alive(const struct feed *feed)
{
    return feed->output && feed->state != OUTPUT_CLOSED && feed->state != OUTPUT_FAILED;
}

static void on_video(void *data, const struct video_packet *packet)
{
    struct feed *feed = data;
    if (!feed->first_frame_at)
        feed->first_frame_at = clock_now();
    if (!output_video(feed->output, packet))
        subscriber_count_drop(&feed->video);
}

static void settle_channels(struct feed *feed)
{
    bool is_late = feed->first_frame_at && clock_now() > feed->first_frame_at + CHANNELS_PATIENCE;
    int channels = audio_channels(feed->host->audio);
    output_set_channels(feed->output, !channels && is_late ? SOUND_CHANNELS : channels);
}

static void follow_sound(struct feed *feed);

static void on_sound(void *data, const struct sound_packet *packet)
{
    struct feed *feed = data;
    output_sound(feed->output, packet);
    if (feed->sound && !output_settings(feed->output)->channels) {
        settle_channels(feed);
        follow_sound(feed);
    }
}

// Only a capture tells how many channels there are, so the first subscription is for stereo.
static void follow_sound(struct feed *feed)
{
    int channels = max_int(output_settings(feed->output)->channels, SOUND_CHANNELS);
    if (feed->sound && channels == feed->sound_channels)
        return;
    struct audio_params params = audio_params_for_output(channels);
    audio_unsubscribe(feed->sound);
    feed->sound_channels = channels;
    feed->sound = audio_subscribe(feed->host->audio, &params, on_sound, feed);
}

void feed_init(struct feed *feed, struct host *host, const char *name)
{
    *feed = (struct feed){
        .host = host,
        .video = {.kind = SUBSCRIBER_OUTPUT, .flow = FLOW_READY, .packet = on_video, .data = feed}};
    TEXT_COPY(feed->video.name, name);
}

static void cut_off(struct feed *feed)
{
    struct audio_subscriber *sound = feed->sound;
    unsubscribe(&feed->video);
    feed->sound = NULL;
    feed->first_frame_at = 0;
    audio_drain_and_unsubscribe(sound);
}

struct output *feed_take_output(struct feed *feed)
{
    struct output *output = feed->output;
    cut_off(feed);
    feed->output = NULL;
    return output;
}

void feed_finish(struct feed *feed)
{
    retire_output(feed_take_output(feed));
}

// One whose server or reader is not there holds no encoder.
static void follow_state(struct feed *feed)
{
    struct subscriber *video = &feed->video;
    if (!feed_is_alive(feed) || feed->state == OUTPUT_CONNECTING) {
        cut_off(feed);
        return;
    }
    const struct sink_settings *settings = output_settings(feed->output);
    bool is_steady = container_is_steady(settings->container);
    bool is_seekable = settings->container->muxer;
    video->min_fps =
        is_steady ? fraction_value(video->params.fps) : is_seekable * CONTAINER_MIN_FPS;
    video->keyframe_interval = is_steady ? STEADY_KEYFRAMES : is_seekable * SEEKABLE_KEYFRAMES;
    subscribe(feed->host->streams, video);
    if (settings->sound)
        follow_sound(feed);
}

void feed_tend(struct feed *feed)
{
    struct subscriber *video = &feed->video;
    feed->state = output_state(feed->output);
    output_note_stream(feed->output, subscriber_refusal(video));
    output_set_rates(feed->output, video->bitrate ? video->bitrate : feed->host->config.bitrate,
                     video->params.fps);
    if (feed->sound)
        settle_channels(feed);
    follow_state(feed);
    if (video->streams && output_wants_keyframe(feed->output))
        subscriber_request_keyframe(video, feed->state != OUTPUT_SKIPPING);
}

// A virtual monitor follows the client with control, and an output keeps the configured size.
void feed_ask_for_video(struct subscriber *video, const struct config *config,
                        const struct video_overrides *overrides)
{
    struct video_settings settings = config_video_with(config, overrides);
    struct stream_params *params = &video->params;
    *params = stream_params_from(config);
    params->keeps_size = !settings.size.width;
    params->size = settings.size;
    params->fps = settings.fps;
    params->codec_format.codec = settings.codec;
    video->decodes = (struct codec_formats){.count = 1, .list = {params->codec_format}};
    video->bitrate = overrides->bitrate[0] ? settings.bitrate : 0;
}

struct sink_settings feed_sink_settings(const struct config *config, const char *destination,
                                        const struct video_overrides *overrides)
{
    struct video_settings video = config_video_with(config, overrides);
    struct sink_settings settings = {
        .container = container_of(destination), .fps = video.fps, .bitrate = video.bitrate};
    TEXT_COPY(settings.destination, destination);
    settings.sound = settings.container && settings.container->muxer &&
                     (strcmp(config->audio_source, "none") != 0 ||
                      strcmp(config->audio_microphone, "none") != 0);
    settings.channels = !settings.sound || settings.container->is_ingest ? SOUND_CHANNELS : 0;
    settings.aac = settings.container && settings.container->aac;
    return settings;
}

void feed_configure(struct feed *feed, const struct config *config, const char *destination,
                    const struct video_overrides *overrides)
{
    struct sink_settings settings = feed_sink_settings(config, destination, overrides);
    if (feed->output) // it may have failed since it was last tended
        feed->state = output_state(feed->output);
    if (!feed_is_alive(feed) || !output_fits(feed->output, &settings)) {
        feed_finish(feed);
        feed->output = settings.container ? output_create(&settings, NULL) : NULL;
        feed->state = is_url(settings.destination) ? OUTPUT_CONNECTING : OUTPUT_STARTING;
    }
    feed_ask_for_video(&feed->video, config, overrides);
    if (settings.container && settings.container->is_ingest)
        feed->video.params.codec_format = feed->video.decodes.list[0] = INGEST_FORMAT;
    follow_state(feed);
}

json_t *feed_describe(const struct feed *feed)
{
    const char *refusal = subscriber_refusal(&feed->video);
    output_note_stream(feed->output, refusal);
    json_t *object = output_describe(feed->output);
    json_object_set_new(object, "id", json_from_text(feed->video.name));
    if (refusal)
        json_object_update_new(
            object, json_pack("{ss so}", "state", "failed", "error", json_from_text(refusal)));
    return object;
}
