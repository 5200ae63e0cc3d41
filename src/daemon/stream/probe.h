// Finds out what an engine would pick, without disturbing the one that runs: a second engine sends
// a test frame through its encoder, opens its route, and ends.
#pragma once

#include "daemon/stream/engine_process.h"

// Without a pick, `reason` says why nothing works.
typedef void probe_callback(void *data, const struct pick_report *pick, const char *reason);

// It must not move.
struct probe {
    sd_event *loop;
    probe_callback *done;
    void *data;
    bool lists_formats; // as in struct engine_start

    struct engine_process *engine; // NULL: none is running
    struct pick_report pick;
    struct text_report last_words;
};

// `offered` is what the source offers, or NULL to pick the encoder alone. A probe that is still
// running is given up. `done` may be called before this returns.
void probe_start(struct probe *probe, const struct config *config, const char *instance,
                 const struct dmabuf_kinds *offered);
void probe_cancel(struct probe *probe);
