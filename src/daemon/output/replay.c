#include "daemon/output/replay.h"

#include "daemon/audio/audio.h"

// A replay starts with a keyframe, so it is up to this much longer than was asked for.
#define KEYFRAME_INTERVAL (2 * SECOND)

static struct stored_packet *oldest(const struct replay *replay)
{
    return (struct stored_packet *)replay->packets.first;
}

static struct stored_packet *second_keyframe(const struct replay *replay)
{
    for (struct queue_item *item = replay->packets.first->next; item; item = item->next) {
        struct stored_packet *packet = (struct stored_packet *)item;
        if (packet->is_video && packet->video.keyframe)
            return packet;
    }
    return NULL;
}

// NULL drops all.
static void drop_until(struct replay *replay, const struct stored_packet *first_kept)
{
    while (oldest(replay) != first_kept)
        stored_packet_release(queue_pop(&replay->packets));
}

static void keep(struct replay *replay, struct stored_packet *packet)
{
    queue_push(&replay->packets, &packet->item, packet->size);
    while (oldest(replay)) {
        struct stored_packet *next = second_keyframe(replay);
        bool is_needed = !next || next->video.time > replay->last_time - replay->length;
        if (is_needed && replay->packets.bytes <= REPLAY_BYTES_MAX)
            return;
        drop_until(replay, next);
    }
}

// A file holds one format, so what came before a change is of no more use.
static void on_video(void *data, const struct video_packet *packet)
{
    struct replay *replay = data;
    if (oldest(replay) && !video_format_equal(&oldest(replay)->video.format, &packet->format))
        drop_until(replay, NULL);
    if (!oldest(replay) && !packet->keyframe)
        return;
    replay->last_time = packet->time;
    keep(replay, store_video(packet));
}

// While no pictures come, sound alone would push the last ones out.
static void keep_sound(void *data, const struct sound_packet *packet)
{
    struct replay *replay = data;
    if (oldest(replay) && packet->time < replay->last_time + KEYFRAME_INTERVAL)
        keep(replay, store_sound(packet, false));
}

static struct audio_subscriber *listen_to(struct replay *replay, int channels,
                                          audio_callback *callback)
{
    struct audio_params params = audio_params_for_output(channels);
    return audio_subscribe(replay->host->audio, &params, callback, replay);
}

static void on_stereo(void *data, const struct sound_packet *packet)
{
    struct replay *replay = data;
    int channels = audio_channels(replay->host->audio);
    keep_sound(replay, packet);
    if (channels && channels != replay->channels) {
        audio_unsubscribe(replay->surround);
        replay->surround = NULL;
        replay->channels_since = replay->channels ? packet->time : 0;
        replay->channels = channels;
    }
    if (replay->channels > SOUND_CHANNELS && !replay->surround)
        replay->surround = listen_to(replay, replay->channels, keep_sound);
}

void replay_init(struct replay *replay, struct host *host)
{
    *replay = (struct replay){.host = host,
                              .video = {.name = "replay",
                                        .kind = SUBSCRIBER_OUTPUT,
                                        .flow = FLOW_READY,
                                        .min_fps = CONTAINER_MIN_FPS,
                                        .keyframe_interval = KEYFRAME_INTERVAL,
                                        .packet = on_video,
                                        .data = replay}};
}

void replay_finish(struct replay *replay)
{
    unsubscribe(&replay->video);
    audio_unsubscribe(replay->sound);
    audio_unsubscribe(replay->surround);
    replay->sound = replay->surround = NULL;
    replay->channels = 0;
    drop_until(replay, NULL);
}

void replay_configure(struct replay *replay, const struct config *config)
{
    replay->length = config->replay_seconds * SECOND;
    if (!replay->length) {
        replay_finish(replay);
        return;
    }
    feed_ask_for_video(&replay->video, config, &config->record_video);
    subscribe(replay->host->streams, &replay->video);
    if (!replay->sound)
        replay->sound = listen_to(replay, SOUND_CHANNELS, on_stereo);
}

static bool can_save(const struct replay *replay, const char *path, struct error *error)
{
    const char *refusal = subscriber_refusal(&replay->video);
    if (!replay->length)
        return fail(error, "no replay is kept: set [record] replay = 30s, and run punktd reload");
    if (!oldest(replay))
        return fail(error, "there is no picture to save yet: %s",
                    refusal ? refusal : replay->host->state.detail);
    return destination_check(path, oldest(replay)->video.format.codec, error);
}

struct output *replay_save(struct replay *replay, const char *path, struct error *error)
{
    if (!can_save(replay, path, error))
        return NULL;
    const struct config *config = &replay->host->config;
    struct sink_settings settings = feed_sink_settings(config, path, &config->record_video);
    bool is_surround = replay->surround && replay->channels_since <= oldest(replay)->video.time;
    settings.channels = is_surround ? replay->channels : SOUND_CHANNELS;
    settings.aac = false;
    int64_t end = earlier(clock_now(), replay->last_time + (int64_t)(SECOND / CONTAINER_MIN_FPS));
    return output_create(&settings, excerpt_create(&replay->packets, end));
}

json_t *replay_describe(const struct replay *replay)
{
    if (!replay->length)
        return json_null();
    int64_t kept = oldest(replay) ? replay->last_time - oldest(replay)->video.time : 0;
    return json_pack("{sf sI}", "seconds", (double)kept / SECOND, "bytes",
                     (json_int_t)replay->packets.bytes);
}
