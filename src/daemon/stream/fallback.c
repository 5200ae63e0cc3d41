#include "daemon/stream/fallback.h"

#include "base/log.h"
#include "base/text.h"

#define FIRST_INTERVAL (10 * SECOND)
#define LONGEST_INTERVAL (3600 * SECOND)
// Failures that are further apart than this much streaming are not "in a row".
#define FORGIVEN_AFTER (60 * SECOND)

enum {
    FAILURES_MAX = 3
};

// What was forced is never left out, nor is the last resort of each kind.
static bool can_do_without(const struct fallback *fallback, const char *name)
{
    const struct config *config = &fallback->host->config;
    return *name && strcmp(name, config->route) != 0 && strcmp(name, config->encoder) != 0 &&
           strcmp(name, "cpu") != 0 && strcmp(name, "software") != 0;
}

// Nothing says whose a driver's thread is: the encoder's is the likelier, if that can go.
const char *fallback_culprit(const struct fallback *fallback, const struct engine_end *end,
                             const struct choice_report *choice)
{
    if (!end->in_driver_thread)
        return end->inside;
    return can_do_without(fallback, choice->encoder) || !can_do_without(fallback, choice->route)
               ? choice->encoder
               : choice->route;
}

void fallback_count_failure(struct fallback *fallback, const char *culprit, const char *reason,
                            int64_t streamed)
{
    struct failures *first = fallback->failures, *last = first + CANDIDATES_MAX - 1, *entry;
    for (entry = first; streamed > FORGIVEN_AFTER && entry <= last; entry++) {
        if (!skip_reason(&fallback->avoid, entry->name))
            entry->count = 0;
    }
    if (!can_do_without(fallback, culprit))
        return;
    for (entry = first; entry < last && entry->name[0] && strcmp(entry->name, culprit) != 0;)
        entry++;
    TEXT_COPY(entry->name, culprit);
    if (++entry->count < FAILURES_MAX)
        return;
    struct error text;
    error_set(&text, "failed %d times in a row: %s", entry->count, reason);
    skip_set(&fallback->avoid, culprit, text.text);
}

void fallback_forget_failures(struct fallback *fallback)
{
    fallback->avoid = (struct skip_list){0};
    memset(fallback->failures, 0, sizeof fallback->failures);
}

static bool is_worth_trying(const struct fallback *fallback, const char *name)
{
    return *name && skip_reason(&fallback->skipped, name) && !skip_reason(&fallback->tried, name);
}

static void probe(void *data)
{
    struct fallback *fallback = data;
    for (int i = 0; i < CANDIDATES_MAX; i++) {
        if (is_worth_trying(fallback, fallback->skipped.entries[i].name)) {
            fallback->interval = earlier(3 * fallback->interval, LONGEST_INTERVAL);
            probe_start(&fallback->probe, &fallback->host->config, fallback->host->instance,
                        &fallback->offered);
            return;
        }
    }
    fallback->interval = FIRST_INTERVAL;
}

// What was left out for failing keeps its count, so its next failure is enough.
static void on_probed(void *data, const struct pick_report *pick, UNUSED const char *reason)
{
    struct fallback *fallback = data;
    if (!pick ||
        !(is_worth_trying(fallback, pick->encoder) || is_worth_trying(fallback, pick->route))) {
        timer_start(&fallback->timer, fallback->interval);
        return;
    }
    log_info("route %s with encoder %s works now: moving there", pick->route, pick->encoder);
    skip_set(&fallback->avoid, pick->route, NULL);
    skip_set(&fallback->avoid, pick->encoder, NULL);
    fallback->found_better(fallback->data);
}

void fallback_init(struct fallback *fallback)
{
    fallback->probe = (struct probe){fallback->host->loop, on_probed, .data = fallback};
    fallback->interval = FIRST_INTERVAL;
    timer_init(&fallback->timer, fallback->host->loop, probe, fallback);
}

void fallback_finish(struct fallback *fallback)
{
    probe_cancel(&fallback->probe);
    timer_finish(&fallback->timer);
}

void fallback_note_choice(struct fallback *fallback, const struct choice_report *choice)
{
    fallback->skipped = choice->skipped;
    if (choice->encoder[0])
        skip_set(&fallback->tried, choice->encoder, "");
}

void fallback_note_pick(struct fallback *fallback, const struct pick_report *pick)
{
    skip_set(&fallback->tried, pick->encoder, "");
    skip_set(&fallback->tried, pick->route, "");
    fallback->has_offer = true;
    fallback->offered = pick->offered;
    probe_cancel(&fallback->probe);
    timer_start(&fallback->timer, fallback->interval);
}

void fallback_note_engine_gone(struct fallback *fallback)
{
    probe_cancel(&fallback->probe);
    timer_stop(&fallback->timer);
    fallback->tried = (struct skip_list){0};
    fallback->has_offer = false;
}

void fallback_probe_now(struct fallback *fallback)
{
    fallback->interval = FIRST_INTERVAL;
    if (fallback->has_offer)
        timer_start(&fallback->timer, 0);
}
