// The status object in Prometheus's text format.
#pragma once

#include <jansson.h>

// The caller frees it.
char *metrics_from_status(json_t *status);
