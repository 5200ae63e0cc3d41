// The host for Moonlight's clients, as a service.
#pragma once

#include "daemon/moonlight/http/pairing.h"
#include "daemon/stream/host.h"

extern const struct service_type moonlight_service;

// For `punktd pair`. Whether the client has proved the PIN follows in the status.
bool moonlight_give_pin(void *service, const struct pin_entry *entry, struct error *error);
json_t *moonlight_pairing(void *service); // as pairing_to_json
