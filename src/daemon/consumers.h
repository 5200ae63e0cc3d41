// Everything that takes the encoded stream, as the config asks for it: the recording.
#pragma once

#include <systemd/sd-event.h>

#include "daemon/status.h"

struct consumers_events {
    void (*want_keyframe)(void *data);
    // The recording cannot go on; without a `failure`, its reader has left.
    void (*ended)(void *data, const char *failure);
};

struct consumers;

// It keeps their part of `status` up to date.
struct consumers *consumers_create(sd_event *loop, struct status *status,
                                   const struct consumers_events *events, void *data);
void consumers_destroy(struct consumers *consumers);

// Opens and closes consumers to match `config`. One whose settings are as before goes on without a
// break, and a new one starts on a keyframe. After a failure nothing has changed.
bool consumers_configure(struct consumers *consumers, const struct config *config,
                         struct error *error);

bool consumers_exist(const struct consumers *consumers);
void consumers_write(struct consumers *consumers, const uint8_t *bytes, size_t size, bool keyframe);
