// The web server, with its links, as a service.
#pragma once

#include "daemon/stream/host.h"

extern const struct service_type web_service;

// The reply to `punktd link`: `url`, the `host` and `port` that are bound, and `fingerprint`, which
// is null without TLS. The request has `view_only` and `rotate`, which replaces the token first and
// drops its viewers; for one person's link also `name` and `seconds`.
json_t *web_give_link(void *service, const json_t *request, struct error *error);
// As clients_revoke, and its viewers have left by the time that it returns.
bool web_revoke(void *service, const char *name, struct error *error);

// In an SSH session, logs the command that makes a loopback address reachable.
void web_suggest_tunnel(const struct address *bound);
