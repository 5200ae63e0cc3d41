// What outlasts an engine of the choice of route and encoder. One that keeps crashing or hanging is
// left out of `auto`. And while the engine runs on less than the best, a probe looks now and then
// whether what it passed over works by now: a driver may have been loading, or have recovered.
//
// Within one engine, engine/selector.c steps down from what does not work.
#pragma once

#include "daemon/stream/host.h"
#include "daemon/stream/probe.h"

// Set the first three members, and call fallback_init. It must not move.
struct fallback {
    const struct host *host;
    void (*found_better)(void *data); // than the running engine has: start another
    void *data;

    struct skip_list avoid; // for the next engine
    struct failures {
        keyword name; // empty: the entry is free
        int count;
    } failures[CANDIDATES_MAX];

    // Of the running engine.
    struct skip_list skipped;
    // What it has picked, though perhaps not kept: what real frames have defeated is no better for
    // passing a probe.
    struct skip_list tried;
    bool has_offer;
    struct dmabuf_kinds offered;

    struct probe probe;
    struct timer timer;
    int64_t interval;
};

void fallback_init(struct fallback *fallback);
void fallback_finish(struct fallback *fallback);

// Takes in the engine's reports of what it chose.
void fallback_note_choice(struct fallback *fallback, const struct choice_report *choice);
void fallback_note_pick(struct fallback *fallback, const struct pick_report *pick);
void fallback_note_engine_gone(struct fallback *fallback);

// The route or encoder that an engine with no last words most likely died of, or "".
const char *fallback_culprit(const struct fallback *fallback, const struct engine_end *end,
                             const struct choice_report *choice);
// The engine has failed, after it had streamed for so long.
void fallback_count_failure(struct fallback *fallback, const char *culprit, const char *reason,
                            int64_t streamed);
void fallback_forget_failures(struct fallback *fallback);

// Probes at once, and at short intervals again from then on.
void fallback_probe_now(struct fallback *fallback);
