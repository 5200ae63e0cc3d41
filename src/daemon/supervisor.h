// Keeps an engine running while one is wanted. One that dies or hangs is replaced, with back-off,
// and a route or encoder that keeps failing is left out of `auto` until it works again.
#pragma once

#include <systemd/sd-event.h>

#include "consumer/consumer.h"
#include "daemon/status.h"

struct supervisor_events {
    void (*started)(void *data); // a new engine
    void (*packet)(void *data, const struct video_packet *packet);
    void (*waiting)(void *data, const char *reason);
    void (*target_lost)(void *data);
    // Answer with supervisor_pass_connection.
    void (*needs_connection)(void *data);
    // The settings cannot work here, and never have.
    void (*fatal)(void *data, const char *reason);
    // The engine has ended, and no other is wanted.
    void (*stopped)(void *data);
    // Why readers of shared frames cannot be served. "": they can.
    void (*sharing)(void *data, const char *trouble);
};

struct supervisor;

// It keeps the engine's part of `status` up to date. That, `config` and `instance` outlive it.
struct supervisor *supervisor_create(sd_event *loop, const struct config *config,
                                     const char *instance, struct status *status,
                                     const struct supervisor_events *events, void *data);
void supervisor_destroy(struct supervisor *supervisor);

// `stopped` follows a call with false, also when there was no engine.
void supervisor_want_engine(struct supervisor *supervisor, bool wanted);

// These three hold for every later engine too. A NULL target means that there is none.
void supervisor_set_target(struct supervisor *supervisor, const struct capture_target *target);
void supervisor_set_bitrate(struct supervisor *supervisor, int bitrate);
void supervisor_set_demand(struct supervisor *supervisor, const struct demand *demand);

void supervisor_request_keyframe(struct supervisor *supervisor);
void supervisor_pass_connection(struct supervisor *supervisor, int fd);
void supervisor_pass_reader(struct supervisor *supervisor, int fd);

// The config has changed: the engine makes way for a new one, and past failures are forgotten.
void supervisor_restart(struct supervisor *supervisor);

// Tries what was passed over now, rather than when it is due.
void supervisor_look_for_better(struct supervisor *supervisor);

// The dmabufs that the source offers, or NULL if that is not known.
const struct dmabuf_kinds *supervisor_offer(const struct supervisor *supervisor);
