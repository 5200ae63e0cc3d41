// The daemon's parts, and what joins them: the desktop's target goes to the supervisor, its packets
// to the consumers, and their demand back.
#pragma once

#include "daemon/consumers.h"
#include "daemon/reload.h"
#include "daemon/supervisor.h"
#include "daemon/wake_lock.h"

struct daemon {
    struct config config;
    const struct config_origin *origin;
    sd_event *loop;
    struct status status;
    struct supervisor *supervisor;
    struct consumers *consumers;
    struct desktop *desktop;
    struct reload reload;
    struct wake_lock wake_lock;
    bool was_scaled; // a viewer has wished for a scale above 1
    bool quitting;
    int exit_code;
};

// Needs the config, its origin and the loop. Finishing is safe after a failure, or with no start.
bool parts_start(struct daemon *daemon, struct error *error);
void parts_finish(struct daemon *daemon);

// The loop ends once the engine has handed over its last packets.
void parts_quit(struct daemon *daemon, int exit_code);

// Asks the desktop for a new session.
void parts_restart_session(struct daemon *daemon);

// The whole status, as a new reference.
json_t *parts_describe(struct daemon *daemon);
