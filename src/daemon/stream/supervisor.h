// Keeps an engine capturing the desktop's target while one is wanted, and the daemon's state up to
// date with it. An engine that dies or hangs is replaced, with back-off.
#pragma once

#include "daemon/stream/host.h"
#include "daemon/stream/reports.h"

struct supervisor_events {
    void (*started)(void *data); // a new engine, which knows of no stream
    void (*ended)(void *data);
    void (*report)(void *data,
                   const struct report *report); // each, after the supervisor's own look
};

struct supervisor;

// `screen` is as for state_set. Only the first may end the daemon.
struct supervisor *supervisor_create(struct host *host, int screen,
                                     const struct supervisor_events *events, void *data);
void supervisor_destroy(struct supervisor *supervisor);

void supervisor_want_engine(struct supervisor *supervisor, bool wanted);

// The loop exits with this code once the engine has handed over its last packets.
void supervisor_quit(struct supervisor *supervisor, int exit_code);
bool supervisor_is_quitting(const struct supervisor *supervisor);

// No stream can be made. That ends the daemon, unless one has worked before.
void supervisor_give_up(struct supervisor *supervisor, const char *reason);

// The config has been reloaded, with these effects.
void supervisor_reconfigure(struct supervisor *supervisor, unsigned effects);

// The target holds for every later engine too. NULL for both: there is none.
void supervisor_set_target(struct supervisor *supervisor, const char *source,
                           const struct capture_target *target);
const char *supervisor_source(const struct supervisor *supervisor);
const struct capture_target *supervisor_target(const struct supervisor *supervisor);
// Does nothing unless the target takes its size from the engine.
void supervisor_resize_monitor(struct supervisor *supervisor, struct size size);
// At which the desktop is asked to draw. Each new engine has to be told.
void supervisor_set_rate(struct supervisor *supervisor, struct fraction rate);

// To the engine, if one is running. `fd` is lent, or -1.
void supervisor_send(struct supervisor *supervisor, const struct command *command, int fd);
// Whether the engine has many commands yet to read.
bool supervisor_is_behind(const struct supervisor *supervisor);

// The dmabufs that the source offers, or NULL if that is not known.
const struct dmabuf_kinds *supervisor_offer(const struct supervisor *supervisor);
// Why readers of shared frames cannot be served, or "".
const char *supervisor_sharing_trouble(const struct supervisor *supervisor);

struct engine_totals {
    struct frame_counts frames;
    unsigned restarts;
};

void supervisor_add_totals(const struct supervisor *supervisor, struct engine_totals *totals);
pid_t supervisor_engine_id(const struct supervisor *supervisor); // 0: none runs
