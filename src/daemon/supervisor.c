#include "daemon/supervisor.h"

#include "base/log.h"
#include "base/text.h"
#include "daemon/assignment.h"
#include "daemon/blame.h"
#include "daemon/scout.h"
#include "daemon/size_wait.h"
#include "share/protocol.h"

#define FIRST_BACK_OFF (100 * MILLISECOND)
#define LONGEST_BACK_OFF (5 * SECOND)
// An engine that has streamed this long was not failing again, but anew.
#define BACK_OFF_ENDS_AFTER (10 * SECOND)
#define STRIKES_END_AFTER (60 * SECOND)
#define STALE_AFTER SECOND

struct supervisor {
    sd_event *loop;
    const struct config *config;
    const char *instance;
    struct status *status;
    const struct supervisor_events *events;
    void *data;

    struct assignment assignment;
    int64_t last_time; // of a packet
    bool wanted, has_streamed;
    struct timer next_step;
    struct size_wait size_wait;

    struct engine_process *engine;
    int64_t first_packet; // 0: none yet
    bool outdated, asked_to_stop, muted;
    struct frame_counts counts; // this engine's, as far as they are in `status`
    struct text_report last_words;
    bool fatal;

    int64_t back_off;
    struct blame blame;
    struct scout scout;
};

static void order(struct supervisor *supervisor, struct order order, int fd)
{
    if (supervisor->engine)
        engine_process_order(supervisor->engine, &order, fd);
}

static void count(struct supervisor *supervisor, struct frame_counts counts)
{
    struct frame_counts *total = &supervisor->status->counts;
    total->captured += counts.captured - supervisor->counts.captured;
    total->dropped += counts.dropped - supervisor->counts.dropped;
    total->refused += counts.refused - supervisor->counts.refused;
    supervisor->counts = counts;
}

// A picture may have waited on hold for hours, and a recording that it opens must not begin then.
static bool is_current(const struct frame_times *times, int64_t now)
{
    return times->drawn > 0 && times->drawn < now && times->taken <= times->drawn + STALE_AFTER;
}

static void pass_packet(struct supervisor *supervisor, const struct report *report)
{
    int64_t now = clock_now();
    supervisor->has_streamed = true;
    if (!supervisor->first_packet)
        supervisor->first_packet = now;
    struct video_packet packet = report_video_packet(report);
    // A keyframe of an engine that is being replaced would start a new file in the old format.
    supervisor->muted |= supervisor->outdated && packet.keyframe;
    if (supervisor->muted || !size_wait_passes(&supervisor->size_wait, &packet))
        return;
    status_count_packet(supervisor->status, &packet.times);

    // A repeated picture is of now, and so may be later than the next that the desktop drew.
    int64_t time = is_current(&packet.times, now) ? packet.times.drawn : now;
    packet.time = time > supervisor->last_time ? time : supervisor->last_time + MICROSECOND;
    supervisor->last_time = packet.time;
    supervisor->events->packet(supervisor->data, &packet);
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
        scout_note_encoder(&supervisor->scout, report->choice.encoder);
        break;
    case REPORT_PICK:
        scout_note_pick(&supervisor->scout, &report->pick);
        break;
    case REPORT_CONNECT:
        supervisor->events->needs_connection(supervisor->data);
        break;
    case REPORT_NODE:
        supervisor->assignment.target.serial = report->serial;
        break;
    case REPORT_WAITING:
        if (supervisor->assignment.has_target) // else the desktop has told why, and knows better
            supervisor->events->waiting(supervisor->data, report->text.text);
        break;
    case REPORT_LOST:
        if (supervisor->assignment.has_target)
            supervisor->events->target_lost(supervisor->data);
        break;
    case REPORT_FAILED:
    case REPORT_FATAL:
        supervisor->last_words = report->text;
        supervisor->fatal = report->type == REPORT_FATAL;
        break;
    case REPORT_SHARING:
        supervisor->events->sharing(supervisor->data, report->text.text);
        break;
    case REPORT_PACKET:
        pass_packet(supervisor, report);
        break;
    }
}

static void replace_engine(struct supervisor *supervisor, const char *culprit, const char *reason)
{
    int64_t streamed = supervisor->first_packet ? clock_now() - supervisor->first_packet : 0;
    if (streamed > BACK_OFF_ENDS_AFTER)
        supervisor->back_off = 0;
    if (streamed > STRIKES_END_AFTER)
        blame_forget_strikes(&supervisor->blame);
    blame_strike(&supervisor->blame, supervisor->config, culprit, reason);

    struct error detail;
    error_set(&detail, "replacing the engine: %s%s%s", culprit, *culprit ? ": " : "", reason);
    if (supervisor->assignment.has_target) // else the desktop's reason stays
        status_set_state(supervisor->status, STATE_WAITING, detail.text);
    log_warning("%s", detail.text);
    supervisor->status->engine_restarts++;

    timer_start(&supervisor->next_step, supervisor->back_off);
    int64_t longer = supervisor->back_off ? 2 * supervisor->back_off : FIRST_BACK_OFF;
    supervisor->back_off = earlier(longer, LONGEST_BACK_OFF);
}

static void on_ended(void *data, const struct engine_end *end)
{
    struct supervisor *supervisor = data;
    const char *last_words = supervisor->last_words.text;
    engine_process_destroy(supervisor->engine);
    supervisor->engine = NULL;
    supervisor->status->engine_pid = 0;
    scout_stop(&supervisor->scout);

    if (supervisor->asked_to_stop || supervisor->outdated || !supervisor->wanted) {
        timer_start(&supervisor->next_step, 0);
    } else if (supervisor->fatal && assignment_refuse_coding(&supervisor->assignment)) {
        log_warning("cannot change to a format that the viewers decode: %s", last_words);
        timer_start(&supervisor->next_step, 0);
    } else if (supervisor->fatal && !supervisor->has_streamed) {
        supervisor->events->fatal(supervisor->data, last_words);
    } else {
        if (supervisor->fatal)
            supervisor->blame = (struct blame){0}; // one that often fails is better than none
        if (*last_words)
            replace_engine(supervisor, supervisor->last_words.culprit, last_words);
        else
            replace_engine(supervisor,
                           culprit_of(end, supervisor->config, &supervisor->status->choice),
                           end->how);
    }
}

static void order_capture(struct supervisor *supervisor)
{
    order(supervisor, (struct order){ORDER_CAPTURE, .target = supervisor->assignment.target},
          supervisor->assignment.cursor);
}

static void start_engine(struct supervisor *supervisor)
{
    static const struct engine_process_events events = {on_report, on_ended};
    struct engine_start start = {supervisor->assignment.config, .avoid = supervisor->blame.avoid,
                                 .pace = supervisor->assignment.pace};
    TEXT_COPY(start.instance, supervisor->instance);
    start.config.bitrate = supervisor->status->bitrate;
    supervisor->first_packet = 0;
    supervisor->counts = (struct frame_counts){0};
    supervisor->last_words = (struct text_report){0};
    supervisor->fatal = supervisor->outdated = supervisor->asked_to_stop = supervisor->muted =
        false;

    struct error error;
    supervisor->engine =
        engine_process_create(supervisor->loop, &start, &events, supervisor, &error);
    if (!supervisor->engine) {
        replace_engine(supervisor, "", error.text);
        return;
    }
    supervisor->status->engine_pid = engine_process_id(supervisor->engine);
    if (supervisor->assignment.has_target)
        order_capture(supervisor);
    supervisor->events->started(supervisor->data);
}

static void take_next_step(void *data)
{
    struct supervisor *supervisor = data;
    if (supervisor->wanted && !supervisor->engine) {
        start_engine(supervisor);
    } else if (supervisor->engine && (!supervisor->wanted || supervisor->outdated)) {
        supervisor->asked_to_stop = true;
        engine_process_stop(supervisor->engine);
    } else if (!supervisor->wanted) {
        supervisor->events->stopped(supervisor->data);
    }
}

static void renew_engine(struct supervisor *supervisor)
{
    supervisor->outdated = true;
    supervisor->back_off = 0;
    scout_stop(&supervisor->scout);
    timer_start(&supervisor->next_step, 0);
}

static void on_better_pick(void *data, const struct pick_report *pick)
{
    struct supervisor *supervisor = data;
    log_info("route %s with encoder %s works now: moving there", pick->route, pick->encoder);
    blame_parole(&supervisor->blame, pick->route);
    blame_parole(&supervisor->blame, pick->encoder);
    renew_engine(supervisor);
}

static void follow_pace(struct supervisor *supervisor)
{
    if (assignment_follow_pace(&supervisor->assignment, supervisor->status->bitrate))
        order(supervisor, (struct order){ORDER_PACE, .pace = supervisor->assignment.pace}, -1);
    supervisor->status->bitrate_now = supervisor->assignment.pace.bitrate;
}

static void on_keyframe_wanted(void *data)
{
    supervisor_request_keyframe(data);
}

static void resize_monitor(struct supervisor *supervisor)
{
    const struct assignment *assignment = &supervisor->assignment;
    order(supervisor, (struct order){ORDER_RESIZE, .target = assignment->target}, -1);
    if (assignment->demand.as_configured && !supervisor->config->size.width)
        size_wait_start(&supervisor->size_wait, supervisor->config->monitor_size);
}

struct supervisor *supervisor_create(sd_event *loop, const struct config *config,
                                     const char *instance, struct status *status,
                                     const struct supervisor_events *events, void *data)
{
    struct supervisor *supervisor = NEW(struct supervisor);
    *supervisor = (struct supervisor){loop, config, instance, status, events, .data = data};
    assignment_init(&supervisor->assignment, config);
    supervisor->scout = (struct scout){&supervisor->assignment.config, instance, status,
                                       on_better_pick, .data = supervisor};
    scout_init(&supervisor->scout, loop);
    supervisor->size_wait = (struct size_wait){on_keyframe_wanted, .data = supervisor};
    size_wait_init(&supervisor->size_wait, loop);
    timer_init(&supervisor->next_step, loop, take_next_step, supervisor);
    supervisor_set_bitrate(supervisor, config->bitrate);
    return supervisor;
}

void supervisor_destroy(struct supervisor *supervisor)
{
    if (!supervisor)
        return;
    engine_process_destroy(supervisor->engine);
    scout_finish(&supervisor->scout);
    size_wait_finish(&supervisor->size_wait);
    timer_finish(&supervisor->next_step);
    assignment_finish(&supervisor->assignment);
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
    if (supervisor->assignment.has_target)
        order(supervisor, (struct order){.type = ORDER_RELEASE}, -1);
    assignment_set_target(&supervisor->assignment, target);
    if (target)
        order_capture(supervisor);
}

void supervisor_set_bitrate(struct supervisor *supervisor, int bitrate)
{
    supervisor->status->bitrate = bitrate;
    follow_pace(supervisor);
}

void supervisor_set_demand(struct supervisor *supervisor, const struct demand *demand)
{
    struct assignment *assignment = &supervisor->assignment;
    assignment_set_demand(assignment, demand);
    follow_pace(supervisor);
    if (assignment_follow_monitor_size(assignment))
        resize_monitor(supervisor);
    if (assignment_wants_another_coding(assignment))
        supervisor_restart(supervisor);
}

void supervisor_request_keyframe(struct supervisor *supervisor)
{
    order(supervisor, (struct order){.type = ORDER_KEYFRAME}, -1);
}

void supervisor_pass_connection(struct supervisor *supervisor, int fd)
{
    order(supervisor, (struct order){.type = ORDER_CONNECTION}, fd);
}

void supervisor_pass_reader(struct supervisor *supervisor, int fd)
{
    // A program that connects over and over must not make a busy engine look hung.
    if (supervisor->engine && engine_process_is_behind(supervisor->engine))
        share_hang_up(fd, SHARE_BUSY);
    else
        order(supervisor, (struct order){.type = ORDER_READER}, fd);
}

void supervisor_restart(struct supervisor *supervisor)
{
    supervisor->blame = (struct blame){0};
    assignment_follow_config(&supervisor->assignment);
    renew_engine(supervisor);
}

void supervisor_look_for_better(struct supervisor *supervisor)
{
    scout_hurry(&supervisor->scout);
}

const struct dmabuf_kinds *supervisor_offer(const struct supervisor *supervisor)
{
    return supervisor->scout.has_offer ? &supervisor->scout.offered : NULL;
}
