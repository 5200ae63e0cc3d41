// The daemon's shared parts, and the table through which it drives the services that use them: the
// web server, the outputs, the sharing of frames. Everything runs on the one loop, and nothing may
// block it.
#pragma once

#include <jansson.h>

#include "config/config.h"
#include "daemon/stream/state.h"

struct host {
    sd_event *loop;
    const char *instance;
    struct config config; // in effect; `punktd bitrate` changes it too
    struct state state;

    struct desktop *desktop;
    bool awaits_desktop;           // it has been asked for a picture, and has not answered yet
    struct supervisor *supervisor; // of the monitor that the config chooses
    struct streams *streams;
    struct audio *audio;
    struct clients *clients;

    // The whole status, as a new reference.
    json_t *(*status)(struct host *host);
    // The status's `moonlight.pairing` alone, likewise, and what `punktd pair` does.
    json_t *(*pairing)(struct host *host);
    bool (*give_pin)(struct host *host, const char *pin, struct error *error);
    // outputs_record and outputs_recorder_state.
    json_t *(*record)(struct host *host, const json_t *request, struct error *error);
    json_t *(*recorder_state)(struct host *host);
    // A service has lost its last output and said why. Unless another is active the daemon exits,
    // with 1 if `failed`.
    void (*service_ended)(struct host *host, bool failed);
};

struct service_type {
    // It starts with nothing configured.
    void *(*create)(struct host *host);
    void (*destroy)(void *service);

    // What is set as before goes on without a break. After a failure nothing has changed.
    bool (*configure)(void *service, const struct config *config, struct error *error);
    // Whether it takes the picture, or may come to: a listening socket counts.
    bool (*is_active)(void *service);
    // Adds its own fields to the status object.
    void (*describe)(void *service, json_t *status);
};
