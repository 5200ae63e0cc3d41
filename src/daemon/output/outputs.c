#include "daemon/output/outputs.h"

#include <strings.h>

#include "base/text.h"
#include "config/url.h"
#include "daemon/output/recorder.h"
#include "daemon/output/retired.h"
#include "daemon/stream/streams.h"

#define CHECK_INTERVAL (100 * MILLISECOND)

enum {
    RECORDING,
    FIRST_PUSH,
    FEED_COUNT = FIRST_PUSH + PUSHES_MAX
};

struct outputs {
    struct host *host;
    struct timer check;
    struct feed feeds[FEED_COUNT]; // those of the config
    struct recorder recorder;
};

static bool is_active(void *service)
{
    const struct outputs *outputs = service;
    for (int i = 0; i < FEED_COUNT; i++) {
        if (feed_is_alive(&outputs->feeds[i]))
            return true;
    }
    return feed_is_alive(&outputs->recorder.feed) || outputs->recorder.replay.length;
}

static void check(void *data)
{
    struct outputs *outputs = data;
    bool is_connecting = false, is_busy = recorder_tend(&outputs->recorder);
    for (struct feed *feed = outputs->feeds; feed < outputs->feeds + FEED_COUNT; feed++) {
        if (!feed_is_alive(feed))
            continue;
        feed_tend(feed);
        is_connecting |= feed->state == OUTPUT_CONNECTING;
        is_busy |= feed_is_alive(feed);
        if (!is_active(outputs))
            outputs->host->service_ended(outputs->host, feed->state == OUTPUT_FAILED);
    }
    streams_stand_by(outputs->host->streams, is_connecting);
    if (retired_outputs_reap() || is_busy)
        timer_start(&outputs->check, CHECK_INTERVAL);
}

static void *create(struct host *host)
{
    struct outputs *outputs = NEW(struct outputs);
    outputs->host = host;
    for (int i = 0; i < FEED_COUNT; i++)
        feed_init(&outputs->feeds[i], host, i == RECORDING ? "record" : "");
    recorder_init(&outputs->recorder, host, &outputs->feeds[RECORDING]);
    timer_init(&outputs->check, host->loop, check, outputs);
    return outputs;
}

static void destroy(void *service)
{
    struct outputs *outputs = service;
    timer_finish(&outputs->check);
    for (int i = 0; i < FEED_COUNT; i++)
        feed_finish(&outputs->feeds[i]);
    recorder_finish(&outputs->recorder);
    free(outputs);
}

// A free one has no name.
static struct feed *find_push(struct outputs *outputs, const char *section)
{
    for (int i = FIRST_PUSH; i < FEED_COUNT; i++) {
        if (strcasecmp(outputs->feeds[i].video.name, section) == 0)
            return &outputs->feeds[i];
    }
    return NULL;
}

static bool has_push(const struct config *config, const char *section)
{
    for (const struct push_settings *push = config->pushes; push < PUSHES_END(config); push++) {
        if (push->url[0] && strcasecmp(push->section, section) == 0)
            return true;
    }
    return false;
}

// A push is known by its section, so that adding or removing one disturbs no other.
static void configure_pushes(struct outputs *outputs, const struct config *config)
{
    for (int i = FIRST_PUSH; i < FEED_COUNT; i++) {
        struct feed *feed = &outputs->feeds[i];
        if (!has_push(config, feed->video.name)) {
            feed_finish(feed);
            feed->video.name[0] = '\0';
        }
    }
    for (const struct push_settings *push = config->pushes; push < PUSHES_END(config); push++) {
        if (!push->url[0])
            continue;
        struct feed *feed = find_push(outputs, push->section);
        feed = feed ? feed : find_push(outputs, "");
        TEXT_COPY(feed->video.name, push->section);
        feed_configure(feed, config, push->url, &push->video);
    }
}

static bool configure(void *service, const struct config *config, UNUSED struct error *error)
{
    struct outputs *outputs = service;
    feed_configure(&outputs->feeds[RECORDING], config, config->record_path, &config->record_video);
    configure_pushes(outputs, config);
    recorder_configure(&outputs->recorder, config);
    timer_start(&outputs->check, 0);
    return true;
}

json_t *outputs_record(void *service, const json_t *request, struct error *error)
{
    struct outputs *outputs = service;
    timer_start(&outputs->check, 0);
    return recorder_obey(&outputs->recorder, request, error);
}

json_t *outputs_recorder_state(void *service)
{
    return recorder_describe(&((struct outputs *)service)->recorder);
}

static void describe_feed(const struct feed *feed, json_t *status)
{
    if (!feed->output)
        return;
    json_t *object = feed_describe(feed);
    json_array_append_new(json_object_get(status, "outputs"), object);
    if (feed_is_alive(feed) && feed->state != OUTPUT_INTERRUPTED &&
        !subscriber_refusal(&feed->video) && !is_url(output_settings(feed->output)->destination))
        json_object_set(status, "recording", json_object_get(object, "name"));
}

static void describe(void *service, json_t *status)
{
    const struct outputs *outputs = service;
    json_object_update_new(status, json_pack("{sn s[] so}", "recording", "outputs", "replay",
                                             replay_describe(&outputs->recorder.replay)));
    for (int i = 0; i < FEED_COUNT; i++)
        describe_feed(&outputs->feeds[i], status);
    describe_feed(&outputs->recorder.feed, status);
}

const struct service_type outputs_service = {
    .create = create,
    .destroy = destroy,
    .configure = configure,
    .is_active = is_active,
    .describe = describe,
};
