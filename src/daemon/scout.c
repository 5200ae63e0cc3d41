#include "daemon/scout.h"

#define FIRST_INTERVAL (10 * SECOND)
#define LONGEST_INTERVAL (3600 * SECOND)

static bool is_worth_trying(const struct scout *scout, const char *name)
{
    return *name && verdicts_find(&scout->status->choice.skipped, name) &&
           !verdicts_find(&scout->tried, name);
}

static bool has_hope(const struct scout *scout)
{
    for (int i = 0; i < CANDIDATES_MAX; i++) {
        if (is_worth_trying(scout, scout->status->choice.skipped.list[i].name))
            return true;
    }
    return false;
}

static void on_time(void *data)
{
    struct scout *scout = data;
    if (!has_hope(scout)) {
        scout->interval = FIRST_INTERVAL;
        return;
    }
    int64_t longer = 3 * scout->interval;
    scout->interval = earlier(longer, LONGEST_INTERVAL);
    probe_start(&scout->probe, scout->config, scout->instance, &scout->offered);
}

static void on_probed(void *data, const struct pick_report *pick, UNUSED const char *reason)
{
    struct scout *scout = data;
    if (pick && (is_worth_trying(scout, pick->encoder) || is_worth_trying(scout, pick->route)))
        scout->found(scout->data, pick);
    else
        timer_start(&scout->timer, scout->interval);
}

void scout_init(struct scout *scout, sd_event *loop)
{
    scout->probe = (struct probe){loop, on_probed, .data = scout};
    scout->interval = FIRST_INTERVAL;
    timer_init(&scout->timer, loop, on_time, scout);
}

void scout_finish(struct scout *scout)
{
    probe_cancel(&scout->probe);
    timer_finish(&scout->timer);
}

void scout_note_encoder(struct scout *scout, const char *name)
{
    if (*name)
        verdicts_set(&scout->tried, name, "");
}

void scout_note_pick(struct scout *scout, const struct pick_report *pick)
{
    scout_note_encoder(scout, pick->encoder);
    verdicts_set(&scout->tried, pick->route, "");
    scout->has_offer = true;
    scout->offered = pick->offered;
    probe_cancel(&scout->probe);
    timer_start(&scout->timer, scout->interval);
}

void scout_stop(struct scout *scout)
{
    probe_cancel(&scout->probe);
    timer_stop(&scout->timer);
    scout->tried = (struct verdicts){0};
    scout->has_offer = false;
}

void scout_hurry(struct scout *scout)
{
    scout->interval = FIRST_INTERVAL;
    if (scout->has_offer)
        timer_start(&scout->timer, 0);
}
