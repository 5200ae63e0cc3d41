// Keeps other sites' scripts away from the server, by what a browser says of a request.
#pragma once

#include "base/error.h"

// The two headers' values; empty for one that is absent. `port` is the one that it listens on.
bool origin_is_allowed(const char *host, const char *origin, bool is_tls, int port,
                       struct error *error);
