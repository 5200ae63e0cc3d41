// While the engine runs on less than the best, looks now and then whether something that it passed
// over works by now: a driver may still have been loading, or have got over its trouble.
#pragma once

#include "base/timer.h"
#include "daemon/probe.h"
#include "daemon/status.h"

// Set the first five members, and call scout_init. It must not move.
struct scout {
    const struct config *config;
    const char *instance;
    const struct status *status;
    // An engine that started now would make this pick, and it is a better one.
    void (*found)(void *data, const struct pick_report *pick);
    void *data;

    struct probe probe;
    struct timer timer;
    int64_t interval;
    // What the engine has picked, though perhaps not kept: what real frames have defeated is no
    // better for passing a probe.
    struct verdicts tried;
    bool has_offer;
    struct dmabuf_kinds offered;
};

void scout_init(struct scout *scout, sd_event *loop);
void scout_finish(struct scout *scout);

// The engine's reports of its choices.
void scout_note_encoder(struct scout *scout, const char *name);
void scout_note_pick(struct scout *scout, const struct pick_report *pick);
// The engine has ended.
void scout_stop(struct scout *scout);

// Looks at once, and at short intervals again from then on.
void scout_hurry(struct scout *scout);
