// One route and one encoder in a process of their own, for `doctor` and `bench`.
#pragma once

#include "config/config.h"
#include "engine/card_player.h"

struct rig_setup {
    const struct config *config;
    const struct route_type *route;
    const struct encoder_type *encoder;
    int width, height; // for a task that has no size of its own
};

struct rig {
    const struct rig_setup *setup;
    struct chain chain; // has its encoder type and an open route
};

// What to do with a rig. It leaves its findings in `report`, or the cause in it when it fails.
typedef bool rig_task(struct rig *rig, struct error *report);

// Calls the function in a process of its own, so that a driver which crashes or hangs is one more
// finding.
bool run_apart(bool (*function)(const void *data, struct error *report), const void *data,
               struct error *report);

// Sets up a rig in the configured format and runs the task, apart.
bool rig_run(const struct rig_setup *setup, rig_task *task, struct error *report);
