#include "daemon/blame.h"

#include <string.h>

#include "base/text.h"

enum {
    STRIKES = 3
};

static bool can_do_without(const struct config *config, const char *name)
{
    return *name && strcmp(name, config->route) != 0 && strcmp(name, config->encoder) != 0 &&
           strcmp(name, "cpu") != 0 && strcmp(name, "software") != 0;
}

// Nothing says whose thread it was that crashed: the encoder's is the likelier, if that can go.
const char *culprit_of(const struct engine_end *end, const struct config *config,
                       const struct choice_report *choice)
{
    if (!end->crash_in_a_thread)
        return end->inside;
    return can_do_without(config, choice->encoder) || !can_do_without(config, choice->route)
               ? choice->encoder
               : choice->route;
}

void blame_strike(struct blame *blame, const struct config *config, const char *culprit,
                  const char *reason)
{
    if (!can_do_without(config, culprit))
        return;
    struct record *record = blame->records;
    while (record < blame->records + CANDIDATES_MAX - 1 && record->name[0] &&
           strcmp(record->name, culprit) != 0)
        record++;
    TEXT_COPY(record->name, culprit);
    if (++record->strikes < STRIKES)
        return;
    struct error verdict;
    error_set(&verdict, "failed %d times in a row: %s", record->strikes, reason);
    verdicts_set(&blame->avoid, culprit, verdict.text);
}

void blame_forget_strikes(struct blame *blame)
{
    for (int i = 0; i < CANDIDATES_MAX; i++) {
        if (!verdicts_find(&blame->avoid, blame->records[i].name))
            blame->records[i].strikes = 0;
    }
}

void blame_parole(struct blame *blame, const char *name)
{
    verdicts_set(&blame->avoid, name, NULL);
}
