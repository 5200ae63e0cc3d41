// Reads the config again. New settings for the engine are tried in a probe first, and a new path
// for the recording too, so that whatever is wrong with them, the old ones go on running.
#pragma once

#include "daemon/probe.h"
#include "daemon/status.h"
#include "output/path_check.h"

// Set the first five members, and call reload_init. It must not move.
struct reload {
    const struct config_origin *origin;
    const struct config *running;
    struct status *status; // gets the outcome
    // After a failure nothing has changed.
    bool (*apply)(void *data, const struct config *config, struct error *error);
    void *data;

    struct config next;
    struct path_check *path_check;
    struct dmabuf_kinds offered;
    bool has_offer;
    struct probe probe;
};

void reload_init(struct reload *reload, sd_event *loop);
void reload_cancel(struct reload *reload);

// `offered` is what the running source offers, or NULL. Takes the place of one that is under way.
void reload_start(struct reload *reload, const struct dmabuf_kinds *offered);
