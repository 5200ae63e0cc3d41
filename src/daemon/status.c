#include "daemon/status.h"

#include <systemd/sd-daemon.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/text.h"
#include "desktop/inhibitor.h"

static const char *const state_names[] = {
    [STATE_WAITING] = "waiting", [STATE_STREAMING] = "streaming", [STATE_IDLE] = "idle"};

// Each runs from one of a frame's times to another.
#define STAGE(name, from, to)                                                      \
    {                                                                              \
        name, offsetof(struct frame_times, from), offsetof(struct frame_times, to) \
    }
static const struct stage {
    const char *name;
    size_t from, to;
} stages[STAGE_COUNT] = {
    STAGE("capture", drawn, arrived), STAGE("convert", arrived, painted),
    STAGE("queue", painted, taken),   STAGE("encode", taken, encoded),
    STAGE("total", drawn, encoded),
};

bool status_set_state(struct status *status, enum state state, const char *detail)
{
    if (state == status->state && strcmp(detail, status->detail) == 0)
        return false;
    status->state = state;
    TEXT_COPY(status->detail, detail);
    log_set_field(LOG_STATE, state_names[state]);
    status->changed(status->data);

    // A line break in it would begin another of systemd's variables.
    char line[sizeof status->detail];
    TEXT_COPY(line, detail);
    text_make_printable(line);
    sd_notifyf(0, "STATUS=%s", line);
    return true;
}

void status_set_choice(struct status *status, const struct choice_report *choice)
{
    status->choice = *choice;
    status->changed(status->data);
    log_set_field(LOG_ROUTE, choice->route);
    log_set_field(LOG_ENCODER, choice->encoder);
    for (const struct verdict *verdict = choice->skipped.list;
         verdict < choice->skipped.list + CANDIDATES_MAX; verdict++) {
        const char *logged = verdicts_find(&status->logged, verdict->name);
        if (verdict->name[0] && !(logged && strcmp(logged, verdict->reason) == 0)) {
            log_info("skipping %s: %s", verdict->name, verdict->reason);
            verdicts_set(&status->logged, verdict->name, verdict->reason);
        }
    }
}

static uint64_t time_at(const struct frame_times *times, size_t offset)
{
    return *(const uint64_t *)((const char *)times + offset);
}

void status_count_packet(struct status *status, const struct frame_times *times)
{
    status->encoded++;
    for (int i = 0; times->arrived && i < STAGE_COUNT; i++)
        samples_add(&status->latency[i],
                    (int64_t)(time_at(times, stages[i].to) - time_at(times, stages[i].from)));
}

static json_t *number_or_null(int number)
{
    return number ? json_integer(number) : json_null();
}

static json_t *skipped_to_json(const struct verdicts *skipped)
{
    json_t *object = json_object();
    for (int i = 0; i < CANDIDATES_MAX; i++) {
        if (skipped->list[i].name[0])
            json_object_set_new(object, skipped->list[i].name,
                                json_from_text(skipped->list[i].reason));
    }
    return object;
}

static json_t *latency_to_json(const struct status *status)
{
    json_t *object = json_object();
    for (int i = 0; i < STAGE_COUNT; i++) {
        double p50 = (double)samples_percentile(&status->latency[i], 50) / MILLISECOND;
        double p99 = (double)samples_percentile(&status->latency[i], 99) / MILLISECOND;
        json_object_set_new(object, stages[i].name, json_pack("{sf sf}", "p50", p50, "p99", p99));
    }
    return object;
}

json_t *status_to_json(const struct status *status)
{
    const struct choice_report *choice = &status->choice;
    const struct frame_counts *counts = &status->counts;
    const struct {
        const char *name;
        json_t *value;
    } fields[] = {
        {"state", json_string(state_names[status->state])},
        {"detail", json_from_text(status->detail)},
        {"source", json_text_or_null(status->source)},
        {"route", json_text_or_null(choice->route)},
        {"device", json_text_or_null(choice->device)},
        {"encoder", json_text_or_null(choice->encoder)},
        {"skipped", skipped_to_json(&choice->skipped)},
        {"width", number_or_null(choice->width)},
        {"height", number_or_null(choice->height)},
        {"bitrate", json_integer(status->bitrate)},
        {"bitrate_now", json_integer(status->bitrate_now)},
        {"frames", json_pack("{sI sI sI sI}", "captured", (json_int_t)counts->captured, "encoded",
                             (json_int_t)status->encoded, "dropped", (json_int_t)counts->dropped,
                             "refused", (json_int_t)counts->refused)},
        {"latency", latency_to_json(status)},
        {"engine_pid", number_or_null(status->engine_pid)},
        {"engine_restarts", json_integer(status->engine_restarts)},
        {"inhibited", json_pack("{sb sb}", "idle", status->inhibited & INHIBIT_IDLE, "sleep",
                                status->inhibited & INHIBIT_SLEEP)},
        {"reloading", json_boolean(status->reloading)},
        {"reload_error", json_text_or_null(status->reload_error)},
    };
    json_t *object = json_object();
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        json_object_set_new(object, fields[i].name, fields[i].value);
    return object;
}
