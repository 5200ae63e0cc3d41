// The service for recordings, replays and pushes.
#pragma once

#include "daemon/stream/host.h"

extern const struct service_type outputs_service;

// As recorder_obey.
json_t *outputs_record(void *service, const json_t *request, struct error *error);
// A new reference: the `recording` that `stop` would end, its `trouble`, and whether a `replay` is
// kept.
json_t *outputs_recorder_state(void *service);
