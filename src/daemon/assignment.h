// What every engine is told to do, as that follows from the config, the desktop's target and the
// consumers' demand. It outlasts each engine.
#pragma once

#include "consumer/consumer.h"
#include "engine/protocol.h"

struct assignment {
    const struct config *configured;
    struct demand demand;
    bool coding_refused; // no encoder here makes the one that is in demand

    struct config config; // with the coding that is in demand
    struct pace pace;
    bool has_target;
    struct capture_target target;
    int cursor; // the memfd in which the target's cursor passes from one engine to the next
};

// `configured` outlives it.
void assignment_init(struct assignment *assignment, const struct config *configured);
void assignment_finish(struct assignment *assignment);

void assignment_set_demand(struct assignment *assignment, const struct demand *demand);
// NULL: there is none.
void assignment_set_target(struct assignment *assignment, const struct capture_target *target);

// Each brings one part up to date, and returns whether it has changed.
bool assignment_follow_pace(struct assignment *assignment, int bitrate_ceiling);
bool assignment_follow_monitor_size(struct assignment *assignment);

// A running engine cannot follow these: it has to be replaced.
bool assignment_wants_another_coding(const struct assignment *assignment);
void assignment_follow_config(struct assignment *assignment);

// Goes back to the configured coding while the demand for another lasts. False if it has that.
bool assignment_refuse_coding(struct assignment *assignment);
