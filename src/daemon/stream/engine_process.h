// One engine, from its start to its end. One that falls silent or talks nonsense is killed.
#pragma once

#include <systemd/sd-event.h>

#include "daemon/stream/reports.h"

struct engine_end {
    const char *how;
    keyword inside;        // the candidate in which it crashed or hung, if that is known
    bool in_driver_thread; // it crashed in a thread that a driver had started, while it streamed
};

struct engine_process_events {
    void (*report)(void *data, const struct report *report);
    // It has ended, and all its reports are in. The callee may destroy it.
    void (*ended)(void *data, const struct engine_end *end);
};

struct engine_process;

// SIGCHLD must be blocked.
struct engine_process *engine_process_create(sd_event *loop, const struct engine_start *start,
                                             const struct engine_process_events *events, void *data,
                                             struct error *error);
// Kills it if it is still there.
void engine_process_destroy(struct engine_process *process);

pid_t engine_process_id(const struct engine_process *process);
// `fd` goes with the command and stays the caller's; -1 for none.
void engine_process_send(struct engine_process *process, const struct command *command, int fd);
// Whether unread commands fill half of its socket. It is killed when they fill all.
bool engine_process_is_behind(const struct engine_process *process);

// Lets it encode what is waiting and clean up, but not for long. `ended` follows.
void engine_process_stop(struct engine_process *process);
// `ended` follows, with this reason, which has to last until then.
void engine_process_kill(struct engine_process *process, const char *reason);
