#include "daemon/consumers.h"

#include "audio/audio.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "daemon/demand.h"

// Keyframes are large, and every consumer gets them.
#define NEWCOMER_INTERVAL (200 * MILLISECOND)
#define CATCH_UP_INTERVAL SECOND

enum {
    CONSUMERS_MAX = 4
};

// Passes wishes for a keyframe on, no more often than its interval.
struct keyframe_gate {
    const struct consumers_setup *setup;
    int64_t interval, last;
    struct timer timer;
};

struct consumers {
    struct consumers_setup setup;
    struct consumer_host host;
    struct consumer *list[CONSUMERS_MAX];
    int count;

    struct audio *audio;
    struct audio_subscriber *sound;
    char sound_source[sizeof((struct config){0}.audio_source)];
    struct capture_target target;
    bool has_target;

    // These wait for the loop's next turn, so that no consumer is called from within its own call.
    struct timer new_demand, new_state;
    struct keyframe_gate newcomers, stragglers;
};

#define FOR_EACH(consumer, consumers)                           \
    for (struct consumer **at = (consumers)->list, *(consumer); \
         at < (consumers)->list + (consumers)->count && ((consumer) = *at); at++)

static void on_sound(void *data, const struct sound_packet *packet)
{
    FOR_EACH (consumer, (struct consumers *)data) {
        if (consumer->type->sound)
            consumer->type->sound(consumer, packet);
    }
}

static void follow_sound(struct consumers *consumers, bool demanded)
{
    audio_set_source(consumers->audio, consumers->sound_source,
                     consumers->has_target ? consumers->target.socket : NULL);
    if (!demanded) {
        audio_unsubscribe(consumers->sound);
        consumers->sound = NULL;
    } else if (!consumers->sound) {
        consumers->sound = audio_subscribe(consumers->audio, &AUDIO_STEREO, on_sound, consumers);
    }
}

static void tell_demand(void *data)
{
    struct consumers *consumers = data;
    struct demand demand = consumers_demand(consumers);
    follow_sound(consumers, demand.sound);
    consumers->setup.events->demand(consumers->setup.data, &demand);
}

static void tell_state(void *data)
{
    FOR_EACH (consumer, (struct consumers *)data) {
        if (consumer->type->state_changed)
            consumer->type->state_changed(consumer);
    }
}

static void open_gate(void *data)
{
    struct keyframe_gate *gate = data;
    gate->last = clock_now();
    timer_stop(&gate->timer);
    gate->setup->events->want_keyframe(gate->setup->data);
}

static void gate_init(struct keyframe_gate *gate, const struct consumers_setup *setup,
                      int64_t interval)
{
    *gate = (struct keyframe_gate){setup, .interval = interval};
    timer_init(&gate->timer, setup->loop, open_gate, gate);
}

static void on_demand_changed(void *data)
{
    timer_start(&((struct consumers *)data)->new_demand, 0);
}

static void on_keyframe_wanted(void *data, bool is_new)
{
    struct consumers *consumers = data;
    struct keyframe_gate *gate = is_new ? &consumers->newcomers : &consumers->stragglers;
    int64_t wait = gate->last + gate->interval - clock_now();
    if (wait > 0)
        timer_start(&gate->timer, wait);
    else
        open_gate(gate);
}

static void on_drop(void *data)
{
    ((struct consumers *)data)->setup.status->counts.dropped++;
}

static void on_ended(void *data, bool failed)
{
    struct consumers *consumers = data;
    on_demand_changed(consumers);
    FOR_EACH (consumer, consumers) {
        if (consumer->type->is_configured(consumer))
            return;
    }
    consumers->setup.events->ended(consumers->setup.data, failed);
}

static json_t *on_status(void *data)
{
    struct consumers *consumers = data;
    return consumers->setup.events->status(consumers->setup.data);
}

static void on_reader(void *data, int fd)
{
    struct consumers *consumers = data;
    consumers->setup.events->pass_reader(consumers->setup.data, fd);
}

struct consumers *consumers_create(const struct consumers_setup *setup)
{
    struct consumers *consumers = NEW(struct consumers);
    consumers->setup = *setup;
    consumers->host = (struct consumer_host){
        setup->loop,        setup->instance, setup->desktop, consumers, on_demand_changed,
        on_keyframe_wanted, on_drop,         on_ended,       on_status, on_reader};
    consumers->audio = audio_create(setup->loop);
    timer_init(&consumers->new_demand, setup->loop, tell_demand, consumers);
    timer_init(&consumers->new_state, setup->loop, tell_state, consumers);
    gate_init(&consumers->newcomers, &consumers->setup, NEWCOMER_INTERVAL);
    gate_init(&consumers->stragglers, &consumers->setup, CATCH_UP_INTERVAL);
    for (int i = 0; i < CONSUMERS_MAX && setup->types[i]; i++) {
        consumers->list[i] = setup->types[i]->create(&consumers->host);
        consumers->count++;
    }
    return consumers;
}

void consumers_destroy(struct consumers *consumers)
{
    if (!consumers)
        return;
    while (consumers->count) {
        struct consumer *last = consumers->list[--consumers->count];
        last->type->destroy(last);
    }
    audio_destroy(consumers->audio);
    timer_finish(&consumers->new_demand);
    timer_finish(&consumers->new_state);
    timer_finish(&consumers->newcomers.timer);
    timer_finish(&consumers->stragglers.timer);
    free(consumers);
}

static bool all_accept(struct consumers *consumers, const struct config *config,
                       struct error *error)
{
    FOR_EACH (consumer, consumers) {
        if (consumer->type->check && !consumer->type->check(consumer, config, error))
            return false;
    }
    return true;
}

bool consumers_configure(struct consumers *consumers, const struct config *config,
                         const struct config *before, struct error *error)
{
    if (before && !all_accept(consumers, config, error))
        return false;
    struct consumer **list = consumers->list;
    int done = 0;
    while (done < consumers->count && list[done]->type->configure(list[done], config, error))
        done++;
    bool configured = done == consumers->count;
    for (int i = 0; !configured && before && i < done; i++) {
        struct error trouble;
        if (!list[i]->type->configure(list[i], before, &trouble))
            log_error("cannot go back to the old settings: %s", trouble.text);
    }
    if (configured)
        TEXT_COPY(consumers->sound_source, config->audio_source);
    on_demand_changed(consumers);
    return configured;
}

struct consumer *consumers_find(struct consumers *consumers, const struct consumer_type *type)
{
    FOR_EACH (consumer, consumers) {
        if (consumer->type == type)
            return consumer;
    }
    return NULL;
}

struct demand consumers_demand(struct consumers *consumers)
{
    struct demand demands[CONSUMERS_MAX];
    for (int i = 0; i < consumers->count; i++)
        demands[i] = consumers->list[i]->type->demand(consumers->list[i]);
    return demand_merge(demands, consumers->count);
}

void consumers_describe(struct consumers *consumers, json_t *status)
{
    FOR_EACH (consumer, consumers)
        consumer->type->describe(consumer, status);
    json_object_set_new(status, "sound", json_from_text(audio_detail(consumers->audio)));
}

void consumers_set_target(struct consumers *consumers, const struct capture_target *target)
{
    consumers->has_target = target != NULL;
    if (target)
        consumers->target = *target;
    follow_sound(consumers, consumers_demand(consumers).sound);
}

void consumers_write(struct consumers *consumers, const struct video_packet *packet)
{
    FOR_EACH (consumer, consumers) {
        if (consumer->type->video)
            consumer->type->video(consumer, packet);
    }
}

void consumers_note_engine(struct consumers *consumers)
{
    FOR_EACH (consumer, consumers) {
        if (consumer->type->engine_started)
            consumer->type->engine_started(consumer);
    }
}

void consumers_note_state(struct consumers *consumers)
{
    timer_start(&consumers->new_state, 0);
}
