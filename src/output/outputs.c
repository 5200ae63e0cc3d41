#include "output/outputs.h"

#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "output/output.h"
#include "output/recording_file.h"

#define CHECK_INTERVAL (100 * MILLISECOND)
// For a call that was interrupted at the end of DRAIN_TIME to return.
#define INTERRUPT_TIME (250 * MILLISECOND)

enum {
    RECORDING,
    PUSH,
    OUTPUT_COUNT
};

// An output that was stopped, and whose thread may still be writing.
struct retired {
    struct output *output;
    struct retired *next;
};

struct outputs {
    struct consumer base;
    const struct consumer_host *host;
    struct timer check;
    bool started;

    struct output *current[OUTPUT_COUNT];   // NULL: not configured
    enum output_state states[OUTPUT_COUNT]; // as of the last check
    struct retired *retired;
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

static void retire(struct outputs *outputs, struct output *output)
{
    if (!output)
        return;
    output_stop(output);
    struct retired *retired = NEW(struct retired);
    *retired = (struct retired){output, outputs->retired};
    outputs->retired = retired;
}

// Frees those that are done by the deadline. With `for_good`, it gives up on the others.
static void reap(struct outputs *outputs, int64_t deadline, bool for_good)
{
    for (struct retired **link = &outputs->retired, *retired; (retired = *link);) {
        bool destroyed = output_destroy(retired->output, deadline);
        if (!destroyed && !for_good) {
            link = &retired->next;
            continue;
        }
        if (!destroyed)
            output_abandon(retired->output);
        *link = retired->next;
        free(retired);
    }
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
    reap(outputs, 0, false);
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        if (is_alive(outputs, i))
            check_output(outputs, i);
    }
    if (outputs->retired || is_configured(&outputs->base))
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
        retire(outputs, outputs->current[i]);
    reap(outputs, clock_now() + DRAIN_TIME + INTERRUPT_TIME, true);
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

// A sound track that is no longer wanted falls silent, but none can be added.
static bool fits(const struct output *output, const struct sink_settings *wanted)
{
    const struct sink_settings *settings = output ? output_settings(output) : NULL;
    return settings && strcmp(settings->destination, wanted->destination) == 0 &&
           (settings->sound || !wanted->sound);
}

// Finds the output for the new settings. It fails only when a reload asks for a new one that cannot
// start. One that fails otherwise takes its place in that state, and the rest goes on.
static bool choose(struct outputs *outputs, const struct config *config, int index,
                   struct output **chosen, struct error *error)
{
    struct sink_settings settings = settings_for(config, index);
    bool unchanged = fits(outputs->current[index], &settings);
    if (unchanged && is_alive(outputs, index))
        *chosen = outputs->current[index];
    if (*chosen || !settings.container)
        return true;
    if (output_create(chosen, &settings, error))
        return true;
    if (outputs->started && !unchanged)
        return false;
    log_error("%s", error->text);
    return true;
}

static bool can_record(struct consumer *consumer, const struct config *config, struct error *error)
{
    struct sink_settings settings = settings_for(config, RECORDING);
    if (!settings.container || strcmp(settings.destination, "-") == 0 ||
        fits(((struct outputs *)consumer)->current[RECORDING], &settings))
        return true;
    struct recording_file trial;
    bool created = recording_file_create(&trial, settings.destination, error);
    recording_file_close(&trial);
    return created;
}

static bool configure(struct consumer *consumer, const struct config *config, struct error *error)
{
    struct outputs *outputs = (struct outputs *)consumer;
    struct output *chosen[OUTPUT_COUNT] = {0};
    bool works = true;
    for (int i = 0; works && i < OUTPUT_COUNT; i++)
        works = choose(outputs, config, i, &chosen[i], error);
    for (int i = 0; i < OUTPUT_COUNT; i++) {
        if (chosen[i] == outputs->current[i])
            continue;
        retire(outputs, works ? outputs->current[i] : chosen[i]);
        if (works) {
            outputs->current[i] = chosen[i];
            outputs->states[i] = i == PUSH ? OUTPUT_CONNECTING : OUTPUT_STARTING;
        }
    }
    outputs->started = true;
    timer_start(&outputs->check, 0);
    return works;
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
        demand.steady |= i == PUSH && outputs->states[i] != OUTPUT_CONNECTING;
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
    json_object_set(status, "recording", is_alive(outputs, RECORDING) ? name : json_null());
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
    .check = can_record,
    .video = video,
    .sound = sound,
};
