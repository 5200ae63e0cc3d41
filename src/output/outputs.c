#include "output/outputs.h"

#include "base/text.h"
#include "base/timer.h"
#include "output/output.h"
#include "output/retired.h"

#define CHECK_INTERVAL (100 * MILLISECOND)

enum {
    RECORDING,
    PUSH,
    OUTPUT_COUNT
};

struct outputs {
    struct consumer base;
    const struct consumer_host *host;
    struct timer check;

    struct output *current[OUTPUT_COUNT];   // NULL: not configured
    enum output_state states[OUTPUT_COUNT]; // as of the last check
};

static bool is_final(enum output_state state)
{
    return state == OUTPUT_CLOSED || state == OUTPUT_FAILED;
}

static bool is_alive(const struct outputs *outputs, int index)
{
    return outputs->current[index] && !is_final(outputs->states[index]);
}

static bool is_configured(struct consumer *consumer)
{
    struct outputs *outputs = (struct outputs *)consumer;
    return is_alive(outputs, RECORDING) || is_alive(outputs, PUSH);
}

static void check_output(struct outputs *outputs, int index)
{
    const struct consumer_host *host = outputs->host;
    enum output_state state = output_state(outputs->current[index]);
    if (state != outputs->states[index])
        host->demand_changed(host->data);
    outputs->states[index] = state;
    if (output_wants_keyframe(outputs->current[index]))
        host->want_keyframe(host->data, state != OUTPUT_SKIPPING);
    if (!is_configured(&outputs->base))
        host->ended(host->data, state == OUTPUT_FAILED);
}

static void check(void *data)
{
    struct outputs *outputs = data;
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        if (is_alive(outputs, i))
            check_output(outputs, i);
    }
    if (retired_outputs_reap() || is_configured(&outputs->base))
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
    for (int i = 0; i < OUTPUT_COUNT; i++)
        retire_output(outputs->current[i]);
    free(outputs);
}

static struct sink_settings settings_for(const struct config *config, int index)
{
    struct sink_settings settings = {.fps = config->fps, .bitrate = config->bitrate};
    TEXT_COPY(settings.destination, index == PUSH ? config->push_url : config->record_path);
    settings.container = container_of(settings.destination);
    settings.sound = settings.container && settings.container->muxer &&
                     strcmp(config->audio_source, "none") != 0;
    return settings;
}

// An output that cannot start takes its place all the same, as one that has failed.
static bool configure(struct consumer *consumer, const struct config *config,
                      UNUSED struct error *error)
{
    struct outputs *outputs = (struct outputs *)consumer;
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        struct sink_settings settings = settings_for(config, i);
        if (is_alive(outputs, i) && output_fits(outputs->current[i], &settings))
            continue;
        retire_output(outputs->current[i]);
        outputs->current[i] = settings.container ? output_create(&settings) : NULL;
        outputs->states[i] = i == PUSH ? OUTPUT_CONNECTING : OUTPUT_STARTING;
    }
    timer_start(&outputs->check, 0);
    return true;
}

static struct demand demand(struct consumer *consumer)
{
    struct outputs *outputs = (struct outputs *)consumer;
    struct demand demand = {0};
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        if (!is_alive(outputs, i))
            continue;
        const struct sink_settings *settings = output_settings(outputs->current[i]);
        demand.packets = demand.as_configured = true;
        demand.sound |= settings->sound;
        demand.seekable |= i == RECORDING && settings->container->muxer;
        demand.steady |= (i == PUSH || settings->container->constant_rate) &&
                         outputs->states[i] != OUTPUT_CONNECTING;
    }
    return demand;
}

static void describe(struct consumer *consumer, json_t *status)
{
    struct outputs *outputs = (struct outputs *)consumer;
    json_t *list = json_array();
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        if (outputs->current[i])
            json_array_append_new(list, output_describe(outputs->current[i]));
    }
    json_t *name = json_object_get(json_array_get(list, RECORDING), "name");
    bool records = is_alive(outputs, RECORDING) && outputs->states[RECORDING] != OUTPUT_INTERRUPTED;
    json_object_set(status, "recording", records ? name : json_null());
    json_object_set_new(status, "outputs", list);
}

static void video(struct consumer *consumer, const struct video_packet *packet)
{
    struct outputs *outputs = (struct outputs *)consumer;
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        if (outputs->current[i] && !output_video(outputs->current[i], packet))
            outputs->host->count_drop(outputs->host->data);
    }
}

static void sound(struct consumer *consumer, const struct sound_packet *packet)
{
    struct outputs *outputs = (struct outputs *)consumer;
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        if (outputs->current[i])
            output_sound(outputs->current[i], packet);
    }
}

const struct consumer_type outputs_consumer = {
    .create = create,
    .destroy = destroy,
    .configure = configure,
    .is_configured = is_configured,
    .demand = demand,
    .describe = describe,
    .video = video,
    .sound = sound,
};
