// The values that describe a reverse proxy: where it calls from, and where users find it.
#pragma once

#include "config/values.h"

extern const struct value_type networks_value; // char[]: addresses, each with an optional /BITS
extern const struct value_type page_url_value; // char[]: it ends in a slash, or is empty

// `host` is numeric.
bool networks_include(const char *networks, const char *host);
