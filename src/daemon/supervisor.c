#include "daemon/supervisor.h"

#include "base/log.h"
#include "base/text.h"
#include "base/timer.h"
#include "daemon/engine_process.h"

#define FIRST_BACK_OFF (100 * MILLISECOND)
#define LONGEST_BACK_OFF (5 * SECOND)
// An engine that has run this long was not failing again, but anew.
#define HEALTHY_AFTER (10 * SECOND)

enum {
    STRIKES = 3
};

struct supervisor {
    sd_event *loop;
    const struct config *config;
    struct status *status;
    const struct supervisor_events *events;
    void *data;

    bool wanted, has_target, has_streamed;
    struct capture_target target;
    struct timer next_step;

    struct engine_process *engine;
    int64_t started;
    bool asked_to_stop;
    struct frame_counts counts; // this engine's, as far as they are in `status`
    struct text_report last_words;
    bool fatal;

    int64_t back_off;
    keyword suspect;
    int strikes;
    struct verdicts avoid;
};

static void order(struct supervisor *supervisor, struct order order)
{
    if (supervisor->engine)
        engine_process_order(supervisor->engine, &order);
}

static void count(struct supervisor *supervisor, struct frame_counts counts)
{
    struct frame_counts *total = &supervisor->status->counts;
    total->captured += counts.captured - supervisor->counts.captured;
    total->dropped += counts.dropped - supervisor->counts.dropped;
    total->refused += counts.refused - supervisor->counts.refused;
    supervisor->counts = counts;
}

static void on_report(void *data, const struct report *report)
{
    struct supervisor *supervisor = data;
    count(supervisor, report->counts);
    switch (report->type) {
    case REPORT_ALIVE:
    case REPORT_BUSY:
        break;
    case REPORT_CHOICE:
        status_set_choice(supervisor->status, &report->choice);
        break;
    case REPORT_NODE:
        supervisor->target.serial = report->serial;
        break;
    case REPORT_WAITING:
        if (supervisor->has_target) // else the desktop has told why, and knows better
            supervisor->events->waiting(supervisor->data, report->text.text);
        break;
    case REPORT_LOST:
        if (supervisor->has_target)
            supervisor->events->target_lost(supervisor->data);
        break;
    case REPORT_FAILED:
    case REPORT_FATAL:
        supervisor->last_words = report->text;
        supervisor->fatal = report->type == REPORT_FATAL;
        break;
    case REPORT_PACKET:
        supervisor->has_streamed = true;
        status_count_packet(supervisor->status, &report->packet.times);
        supervisor->events->packet(supervisor->data, report->data, report->size,
                                   report->packet.keyframe);
        break;
    }
}

// What was forced stays, and so does the last resort of each kind.
static bool can_do_without(const struct supervisor *supervisor, const char *name)
{
    const struct config *config = supervisor->config;
    return *name && strcmp(name, config->route) != 0 && strcmp(name, config->encoder) != 0 &&
           strcmp(name, "cpu") != 0 && strcmp(name, "software") != 0;
}

static void strike(struct supervisor *supervisor, const char *culprit, const char *reason)
{
    supervisor->strikes = strcmp(culprit, supervisor->suspect) == 0 ? supervisor->strikes + 1 : 1;
    TEXT_COPY(supervisor->suspect, culprit);
    if (supervisor->strikes < STRIKES || !can_do_without(supervisor, culprit))
        return;
    struct error verdict;
    error_set(&verdict, "failed %d times in a row: %s", STRIKES, reason);
    verdicts_set(&supervisor->avoid, culprit, verdict.text);
}

static void replace_engine(struct supervisor *supervisor, const char *culprit, const char *reason)
{
    if (clock_now() - supervisor->started > HEALTHY_AFTER) {
        supervisor->back_off = 0;
        supervisor->strikes = 0;
    }
    struct error detail;
    error_set(&detail, "replacing the engine: %s%s%s", culprit, *culprit ? ": " : "", reason);
    log_warning("%s", detail.text);
    status_set_state(supervisor->status, STATE_WAITING, detail.text);
    supervisor->status->engine_restarts++;
    strike(supervisor, culprit, reason);

    timer_start(&supervisor->next_step, supervisor->back_off);
    int64_t longer = supervisor->back_off ? 2 * supervisor->back_off : FIRST_BACK_OFF;
    supervisor->back_off = longer < LONGEST_BACK_OFF ? longer : LONGEST_BACK_OFF;
}

static void on_ended(void *data, const char *how)
{
    struct supervisor *supervisor = data;
    const struct text_report *last_words = &supervisor->last_words;
    engine_process_destroy(supervisor->engine);
    supervisor->engine = NULL;
    supervisor->status->engine_pid = 0;

    if (supervisor->asked_to_stop) {
        timer_start(&supervisor->next_step, 0);
    } else if (supervisor->fatal && !supervisor->has_streamed) {
        supervisor->events->fatal(supervisor->data, last_words->text);
    } else {
        if (supervisor->fatal)
            supervisor->avoid = (struct verdicts){0}; // one that often fails is better than none
        replace_engine(supervisor, last_words->culprit,
                       last_words->text[0] ? last_words->text : how);
    }
}

static void start_engine(struct supervisor *supervisor)
{
    static const struct engine_process_events events = {on_report, on_ended};
    struct engine_start start = {*supervisor->config, supervisor->avoid};
    start.config.bitrate = supervisor->status->bitrate;
    supervisor->started = clock_now();
    supervisor->counts = (struct frame_counts){0};
    supervisor->last_words = (struct text_report){0};
    supervisor->fatal = supervisor->asked_to_stop = false;

    struct error error;
    supervisor->engine =
        engine_process_create(supervisor->loop, &start, &events, supervisor, &error);
    if (!supervisor->engine) {
        replace_engine(supervisor, "", error.text);
        return;
    }
    supervisor->status->engine_pid = engine_process_id(supervisor->engine);
    if (supervisor->has_target)
        order(supervisor, (struct order){ORDER_CAPTURE, .target = supervisor->target});
}

static void take_next_step(void *data)
{
    struct supervisor *supervisor = data;
    if (supervisor->wanted && !supervisor->engine) {
        start_engine(supervisor);
    } else if (!supervisor->wanted && supervisor->engine) {
        supervisor->asked_to_stop = true;
        engine_process_stop(supervisor->engine);
    } else if (!supervisor->wanted) {
        supervisor->events->stopped(supervisor->data);
    }
}

struct supervisor *supervisor_create(sd_event *loop, const struct config *config,
                                     struct status *status, const struct supervisor_events *events,
                                     void *data)
{
    struct supervisor *supervisor = NEW(struct supervisor);
    *supervisor = (struct supervisor){loop, config, status, events, .data = data};
    timer_init(&supervisor->next_step, loop, take_next_step, supervisor);
    status->bitrate = config->bitrate;
    return supervisor;
}

void supervisor_destroy(struct supervisor *supervisor)
{
    if (!supervisor)
        return;
    engine_process_destroy(supervisor->engine);
    timer_finish(&supervisor->next_step);
    free(supervisor);
}

void supervisor_want_engine(struct supervisor *supervisor, bool wanted)
{
    if (wanted && supervisor->wanted)
        return; // a back-off runs its course
    supervisor->wanted = wanted;
    timer_start(&supervisor->next_step, 0);
}

void supervisor_set_target(struct supervisor *supervisor, const struct capture_target *target)
{
    supervisor->has_target = target != NULL;
    if (!target)
        return;
    supervisor->target = *target;
    order(supervisor, (struct order){ORDER_CAPTURE, .target = *target});
}

void supervisor_set_bitrate(struct supervisor *supervisor, int bitrate)
{
    supervisor->status->bitrate = bitrate;
    order(supervisor, (struct order){ORDER_BITRATE, .bitrate = bitrate});
}

void supervisor_request_keyframe(struct supervisor *supervisor)
{
    order(supervisor, (struct order){.type = ORDER_KEYFRAME});
}
