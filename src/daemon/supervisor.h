// Keeps an engine running while one is wanted. One that dies or hangs is replaced, with back-off,
// and a route or encoder that keeps failing is left out of `auto`.
#pragma once

#include <systemd/sd-event.h>

#include "daemon/status.h"

struct supervisor_events {
    void (*packet)(void *data, const uint8_t *bytes, size_t size, bool keyframe);
    void (*waiting)(void *data, const char *reason);
    void (*target_lost)(void *data);
    // The settings cannot work here, and never have.
    void (*fatal)(void *data, const char *reason);
    // The engine has ended, and no other is wanted.
    void (*stopped)(void *data);
};

struct supervisor;

// It keeps the engine's part of `status` up to date. That and `config` outlive it.
struct supervisor *supervisor_create(sd_event *loop, const struct config *config,
                                     struct status *status, const struct supervisor_events *events,
                                     void *data);
void supervisor_destroy(struct supervisor *supervisor);

// `stopped` follows a call with false, also when there was no engine.
void supervisor_want_engine(struct supervisor *supervisor, bool wanted);

// These two hold for every later engine too. A NULL target means that there is none.
void supervisor_set_target(struct supervisor *supervisor, const struct capture_target *target);
void supervisor_set_bitrate(struct supervisor *supervisor, int bitrate);

void supervisor_request_keyframe(struct supervisor *supervisor);
