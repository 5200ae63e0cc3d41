// Keeps other sites' scripts away from the server, by what a browser says of a request.
#pragma once

#include "base/error.h"

// The two headers' values; empty for one that is absent.
bool origin_is_allowed(const char *host, const char *origin, bool is_tls, struct error *error);
