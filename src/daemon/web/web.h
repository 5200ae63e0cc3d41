// The web server, with its links, as a service.
#pragma once

#include "daemon/stream/host.h"

extern const struct service_type web_service;

// The reply to `punktd link`: `url`, the `host` and `port` that are bound, and `fingerprint`, which
// is null without TLS. With `rotate` the token is replaced first, and its viewers are dropped.
json_t *web_link(void *service, bool view_only, bool rotate, struct error *error);

// In an SSH session, logs the command that makes a loopback address reachable.
void web_suggest_tunnel(const struct address *bound);
