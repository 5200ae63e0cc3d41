#include "output/outputs.h"

#include <errno.h>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "output/output.h"

#define CHECK_INTERVAL (200 * MILLISECOND)

struct outputs {
    struct consumer base;
    const struct consumer_host *host;
    struct timer check;

    char record_path[PATH_MAX]; // as in the config
    struct output *recording;   // NULL: none
    bool has_begun, has_ended;
};

static void check(void *data)
{
    struct outputs *outputs = data;
    const struct consumer_host *host = outputs->host;
    if (!outputs->recording)
        return;
    int failure = output_failure(outputs->recording);
    if (failure) {
        if (failure == EPIPE)
            log_info("the reader has closed the pipe");
        else
            log_error("cannot write to %s: %s", output_path(outputs->recording), strerror(failure));
        outputs->has_ended = true;
        host->ended(host->data, failure != EPIPE);
        return;
    }
    if (output_wants_keyframe(outputs->recording))
        host->want_keyframe(host->data, false);
    timer_start(&outputs->check, CHECK_INTERVAL);
}

static struct consumer *create(const struct consumer_host *host)
{
    struct outputs *outputs = NEW(struct outputs);
    *outputs = (struct outputs){{&outputs_consumer}, .host = host};
    timer_init(&outputs->check, host->loop, check, outputs);
    return &outputs->base;
}

static void destroy(struct consumer *consumer)
{
    struct outputs *outputs = (struct outputs *)consumer;
    timer_finish(&outputs->check);
    output_destroy(outputs->recording);
    free(outputs);
}

static bool configure(struct consumer *consumer, const struct config *config, struct error *error)
{
    struct outputs *outputs = (struct outputs *)consumer;
    if (strcmp(config->record_path, outputs->record_path) == 0)
        return true;
    struct output *recording = NULL;
    if (config->record_path[0] && !(recording = output_create(config->record_path, error)))
        return false;
    output_destroy(outputs->recording);
    outputs->recording = recording;
    outputs->has_begun = outputs->has_ended = false;
    TEXT_COPY(outputs->record_path, config->record_path);

    if (recording) {
        const char *path = output_path(recording);
        log_info("recording to %s", strcmp(path, "-") == 0 ? "standard output" : path);
        timer_start(&outputs->check, CHECK_INTERVAL);
        outputs->host->want_keyframe(outputs->host->data, true);
    }
    return true;
}

static bool is_configured(struct consumer *consumer)
{
    struct outputs *outputs = (struct outputs *)consumer;
    return outputs->recording && !outputs->has_ended;
}

static struct demand demand(struct consumer *consumer)
{
    bool records = is_configured(consumer);
    return (struct demand){.packets = records, .as_configured = records};
}

static void describe(struct consumer *consumer, json_t *status)
{
    struct output *recording = ((struct outputs *)consumer)->recording;
    json_object_set_new(status, "recording",
                        json_text_or_null(recording ? output_path(recording) : NULL));
}

static void video(struct consumer *consumer, const struct video_packet *packet)
{
    struct outputs *outputs = (struct outputs *)consumer;
    outputs->has_begun |= packet->keyframe;
    if (is_configured(consumer) && outputs->has_begun &&
        !output_write(outputs->recording, packet->data, packet->size, packet->keyframe))
        outputs->host->count_drop(outputs->host->data);
}

const struct consumer_type outputs_consumer = {create, destroy,  configure,     is_configured,
                                               demand, describe, .video = video};
