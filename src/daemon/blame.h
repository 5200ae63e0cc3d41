// Counts the failures of routes and encoders, and says which ones `auto` should do without.
#pragma once

#include "daemon/engine_process.h"

// Starts zeroed.
struct blame {
    struct verdicts avoid;
    struct record {
        keyword name; // empty: the entry is free
        int strikes;
    } records[CANDIDATES_MAX];
};

// The route or encoder that an engine with no last words most likely died of, or "".
const char *culprit_of(const struct engine_end *end, const struct config *config,
                       const struct choice_report *choice);

// What was forced is never avoided, nor is the last resort of each kind.
void blame_strike(struct blame *blame, const struct config *config, const char *culprit,
                  const char *reason);

// An engine has run well: those that are not avoided start from nothing again.
void blame_forget_strikes(struct blame *blame);

// It is no longer avoided, until its next failure.
void blame_parole(struct blame *blame, const char *name);
