// Counts the failures of routes and encoders, and says which ones `auto` should do without.
#pragma once

#include "engine/protocol.h"

// Starts zeroed.
struct blame {
    struct verdicts avoid;
    struct record {
        keyword name; // empty: the entry is free
        int strikes;
    } records[CANDIDATES_MAX];
};

// What was forced stays, and so does the last resort of each kind.
bool can_do_without(const struct config *config, const char *name);

void blame_strike(struct blame *blame, const char *culprit, const char *reason);

// An engine has run well: those that are not avoided start from nothing again.
void blame_forget_strikes(struct blame *blame);

// It is no longer avoided, until its next failure.
void blame_parole(struct blame *blame, const char *name);
