#include "daemon/stream/supervisor.h"

#include <sys/mman.h>
#include <systemd/sd-daemon.h>

#include "base/log.h"
#include "base/text.h"
#include "daemon/desktop/desktop.h"
#include "daemon/stream/fallback.h"
#include "daemon/stream/witness.h"

#define FIRST_BACK_OFF (100 * MILLISECOND)
#define LONGEST_BACK_OFF (5 * SECOND)
// An engine that has streamed this long was not failing again, but anew.
#define BACK_OFF_ENDS_AFTER (10 * SECOND)

struct supervisor {
    struct host *host;
    int screen;
    const struct supervisor_events *events;
    void *data;

    // `advance` moves the phase towards the goal.
    enum {
        GOAL_NO_ENGINE,
        GOAL_ENGINE,
        GOAL_EXIT
    } goal;
    enum {
        PHASE_NONE, // `timer` may be running a back-off
        PHASE_RUNNING,
        PHASE_STOPPING
    } phase;
    struct timer timer;
    int64_t back_off;
    int exit_code;
    struct fallback fallback;

    const char *source; // NULL: there is no target
    struct capture_target target;
    int history; // the memfd in which the target's cursor and mode pass from one engine to the next
    struct fraction rate;

    struct run {
        struct engine_process *process;
        int64_t streaming_since; // 0: not yet
        struct choice_report choice;
        struct frame_counts counts;
        struct witness witness;
        struct text_report last_words;
        bool cannot_work; // with these settings, it says
    } engine;

    // Over all engines.
    struct frame_counts counts;
    unsigned restarts;
    bool has_streamed;
    struct error sharing_trouble;
};

void supervisor_send(struct supervisor *supervisor, const struct command *command, int fd)
{
    if (supervisor->phase == PHASE_RUNNING)
        engine_process_send(supervisor->engine.process, command, fd);
}

static void send_target(struct supervisor *supervisor)
{
    if (supervisor->source)
        supervisor_send(supervisor, &(struct command){COMMAND_CAPTURE, supervisor->target},
                        supervisor->history);
}

static void add_counts(struct supervisor *supervisor, struct frame_counts counts)
{
    struct frame_counts *total = &supervisor->counts, *before = &supervisor->engine.counts;
    total->captured += counts.captured - before->captured;
    total->dropped += counts.dropped - before->dropped;
    total->refused += counts.refused - before->refused;
    *before = counts;
}

static void note_sharing(struct supervisor *supervisor, const char *trouble)
{
    if (*trouble && supervisor->host->config.share_cuda &&
        strcmp(trouble, supervisor->sharing_trouble.text) != 0)
        log_warning("cannot share frames: %s", trouble);
    TEXT_COPY(supervisor->sharing_trouble.text, trouble);
}

static void note_overdue(struct supervisor *supervisor, const struct overdue_report *overdue)
{
    struct run *engine = &supervisor->engine;
    if (supervisor->phase != PHASE_RUNNING || engine->last_words.text[0] ||
        !witness_confirms(&engine->witness, overdue, supervisor->host, &engine->choice))
        return;
    TEXT_COPY(engine->last_words.culprit, overdue->culprit);
    TEXT_COPY(engine->last_words.text, "hung: a frame is overdue, though a test card gets through");
    engine_process_kill(engine->process, engine->last_words.text);
}

// Without a target, the desktop has told why no pictures come, and knows better.
static void on_report(void *data, const struct report *report)
{
    struct supervisor *supervisor = data;
    struct host *host = supervisor->host;
    struct run *engine = &supervisor->engine;
    add_counts(supervisor, report->counts);
    if (report->type == REPORT_PACKET && !engine->streaming_since) {
        engine->streaming_since = clock_now();
        supervisor->has_streamed = true;
    } else if (report->type == REPORT_CHOICE) {
        engine->choice = report->choice;
        if (!report->stream)
            fallback_note_choice(&supervisor->fallback, &report->choice);
    } else if (report->type == REPORT_PICK) {
        fallback_note_pick(&supervisor->fallback, &report->pick);
    } else if (report->type == REPORT_CONNECT) {
        desktop_open_connection(host->desktop);
    } else if (report->type == REPORT_NODE) {
        supervisor->target.serial = report->serial;
    } else if (report->type == REPORT_WAITING && supervisor->source) {
        if (state_set(&host->state, supervisor->screen, STATE_WAITING, report->text.text))
            log_info("%s", report->text.text);
    } else if ((report->type == REPORT_FAILED || report->type == REPORT_FATAL) &&
               !engine->cannot_work) {
        engine->last_words = report->text;
        engine->cannot_work = report->type == REPORT_FATAL;
    } else if (report->type == REPORT_SHARING) {
        note_sharing(supervisor, report->text.text);
    } else if (report->type == REPORT_OVERDUE) {
        note_overdue(supervisor, &report->overdue);
    }
    supervisor->events->report(supervisor->data, report);
}

static void retry_after_failure(struct supervisor *supervisor, const char *culprit,
                                const char *reason)
{
    int64_t since = supervisor->engine.streaming_since, streamed = since ? clock_now() - since : 0;
    fallback_count_failure(&supervisor->fallback, culprit, reason, streamed);
    supervisor->restarts++;

    struct error detail;
    error_set(&detail, "replacing the engine: %s%s%s", culprit, *culprit ? ": " : "", reason);
    if (supervisor->source)
        state_set(&supervisor->host->state, supervisor->screen, STATE_WAITING, detail.text);
    log_warning("%s", detail.text);

    int64_t delay = streamed > BACK_OFF_ENDS_AFTER ? 0 : supervisor->back_off;
    supervisor->back_off = earlier(delay ? 2 * delay : FIRST_BACK_OFF, LONGEST_BACK_OFF);
    timer_start(&supervisor->timer, delay);
}

static void on_ended(void *data, const struct engine_end *end)
{
    struct supervisor *supervisor = data;
    struct run *engine = &supervisor->engine;
    const struct text_report *last_words = &engine->last_words;
    bool has_failed = engine->cannot_work || supervisor->phase == PHASE_RUNNING;
    engine_process_destroy(engine->process);
    engine->process = NULL;
    witness_dismiss(&engine->witness);
    supervisor->phase = PHASE_NONE;
    fallback_note_engine_gone(&supervisor->fallback);
    supervisor->events->ended(supervisor->data);

    if (!has_failed || supervisor->goal != GOAL_ENGINE) {
        timer_start(&supervisor->timer, 0);
    } else if (engine->cannot_work && !supervisor->has_streamed && !supervisor->screen) {
        log_error("%s", last_words->text);
        supervisor_quit(supervisor, EXIT_FAILURE);
    } else if (last_words->text[0]) {
        if (engine->cannot_work) // one that often fails is better than none
            fallback_forget_failures(&supervisor->fallback);
        retry_after_failure(supervisor, last_words->culprit, last_words->text);
    } else {
        retry_after_failure(
            supervisor, fallback_culprit(&supervisor->fallback, end, &engine->choice), end->how);
    }
}

static void start_engine(struct supervisor *supervisor)
{
    static const struct engine_process_events events = {on_report, on_ended};
    struct host *host = supervisor->host;
    struct engine_start start = {.config = host->config, .avoid = supervisor->fallback.avoid};
    TEXT_COPY(start.instance, host->instance);
    struct error error;
    supervisor->engine = (struct run){
        .process = engine_process_create(host->loop, &start, &events, supervisor, &error)};
    if (!supervisor->engine.process) {
        retry_after_failure(supervisor, "", error.text);
        return;
    }
    supervisor->phase = PHASE_RUNNING;
    supervisor->rate = (struct fraction){0, 1};
    supervisor->events->started(supervisor->data);
    send_target(supervisor);
}

static void stop_engine(struct supervisor *supervisor)
{
    if (supervisor->phase != PHASE_RUNNING)
        return;
    supervisor->phase = PHASE_STOPPING;
    fallback_note_engine_gone(&supervisor->fallback);
    engine_process_stop(supervisor->engine.process);
}

static void become_idle(struct host *host)
{
    const char *detail =
        host->config.listen.host[0] || host->config.moonlight_listen.host[0]
            ? "idle: no viewer is connected"
            : "idle: nothing consumes the picture; set [web] listen or [record] path";
    if (state_set(&host->state, 0, STATE_IDLE, detail) && host->state.activity == STATE_IDLE)
        log_info("%s", detail);
}

static void advance(void *data)
{
    struct supervisor *supervisor = data;
    if (supervisor->phase != PHASE_NONE) {
        if (supervisor->goal != GOAL_ENGINE)
            stop_engine(supervisor);
    } else if (supervisor->goal == GOAL_ENGINE) {
        start_engine(supervisor);
    } else if (supervisor->goal == GOAL_EXIT) {
        sd_event_exit(supervisor->host->loop, supervisor->exit_code);
    } else if (supervisor->source && !supervisor->screen) {
        become_idle(supervisor->host);
    }
}

static void restart_engine(void *data)
{
    struct supervisor *supervisor = data;
    supervisor->back_off = 0;
    stop_engine(supervisor);
    timer_start(&supervisor->timer, 0);
}

struct supervisor *supervisor_create(struct host *host, int screen,
                                     const struct supervisor_events *events, void *data)
{
    struct supervisor *supervisor = NEW(struct supervisor);
    *supervisor = (struct supervisor){
        .host = host,
        .screen = screen,
        .events = events,
        .data = data,
        .fallback = {.host = host, .found_better = restart_engine, .data = supervisor},
        .history = -1,
        .rate = {0, 1},
    };
    fallback_init(&supervisor->fallback);
    timer_init(&supervisor->timer, host->loop, advance, supervisor);
    return supervisor;
}

void supervisor_destroy(struct supervisor *supervisor)
{
    engine_process_destroy(supervisor->engine.process);
    witness_dismiss(&supervisor->engine.witness);
    fallback_finish(&supervisor->fallback);
    timer_finish(&supervisor->timer);
    close_fd(&supervisor->history);
    free(supervisor);
}

void supervisor_want_engine(struct supervisor *supervisor, bool wanted)
{
    if (supervisor->goal == GOAL_EXIT || (wanted && supervisor->goal == GOAL_ENGINE))
        return; // a back-off runs its course
    supervisor->goal = wanted ? GOAL_ENGINE : GOAL_NO_ENGINE;
    timer_start(&supervisor->timer, 0);
}

void supervisor_quit(struct supervisor *supervisor, int exit_code)
{
    if (supervisor->goal == GOAL_EXIT)
        return;
    supervisor->goal = GOAL_EXIT;
    supervisor->exit_code = exit_code;
    sd_notify(0, "STOPPING=1");
    timer_start(&supervisor->timer, 0);
}

bool supervisor_is_quitting(const struct supervisor *supervisor)
{
    return supervisor->goal == GOAL_EXIT;
}

void supervisor_give_up(struct supervisor *supervisor, const char *reason)
{
    if (supervisor->phase != PHASE_RUNNING)
        return;
    supervisor->engine.cannot_work = true;
    TEXT_COPY(supervisor->engine.last_words.text, reason);
    stop_engine(supervisor);
}

void supervisor_reconfigure(struct supervisor *supervisor, unsigned effects)
{
    if (!supervisor->host->config.share_cuda)
        supervisor->sharing_trouble.text[0] = '\0';
    if (effects & EFFECT_ENGINE) {
        fallback_forget_failures(&supervisor->fallback);
        restart_engine(supervisor);
        return;
    }
    if (effects & EFFECT_STREAM) { // a probe has just worked
        supervisor->back_off = 0;
        timer_start(&supervisor->timer, 0);
    }
    fallback_probe_now(&supervisor->fallback);
}

void supervisor_set_target(struct supervisor *supervisor, const char *source,
                           const struct capture_target *target)
{
    if (supervisor->source)
        supervisor_send(supervisor, &(struct command){COMMAND_RELEASE}, -1);
    close_fd(&supervisor->history);
    supervisor->source = source;
    if (!source)
        return;
    supervisor->target = *target;
    supervisor->history = memfd_create("history", MFD_CLOEXEC);
    send_target(supervisor);
}

const char *supervisor_source(const struct supervisor *supervisor)
{
    return supervisor->source;
}

const struct capture_target *supervisor_target(const struct supervisor *supervisor)
{
    return supervisor->source ? &supervisor->target : NULL;
}

void supervisor_resize_monitor(struct supervisor *supervisor, struct size size)
{
    struct capture_target *target = &supervisor->target;
    if (!supervisor->source || !target->width ||
        (size.width == target->width && size.height == target->height))
        return;
    target->width = size.width;
    target->height = size.height;
    supervisor_send(supervisor, &(struct command){COMMAND_RESIZE, *target}, -1);
}

void supervisor_set_rate(struct supervisor *supervisor, struct fraction rate)
{
    if (fraction_value(rate) != fraction_value(supervisor->rate))
        supervisor_send(supervisor, &(struct command){COMMAND_RATE, .params.fps = rate}, -1);
    supervisor->rate = rate;
}

bool supervisor_is_behind(const struct supervisor *supervisor)
{
    return supervisor->engine.process && engine_process_is_behind(supervisor->engine.process);
}

const struct dmabuf_kinds *supervisor_offer(const struct supervisor *supervisor)
{
    return supervisor->fallback.has_offer ? &supervisor->fallback.offered : NULL;
}

const char *supervisor_sharing_trouble(const struct supervisor *supervisor)
{
    return supervisor->sharing_trouble.text;
}

void supervisor_add_totals(const struct supervisor *supervisor, struct engine_totals *totals)
{
    totals->frames.captured += supervisor->counts.captured;
    totals->frames.dropped += supervisor->counts.dropped;
    totals->frames.refused += supervisor->counts.refused;
    totals->restarts += supervisor->restarts;
}

pid_t supervisor_engine_id(const struct supervisor *supervisor)
{
    return supervisor->engine.process ? engine_process_id(supervisor->engine.process) : 0;
}
