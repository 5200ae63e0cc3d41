// The values of the status object.
#pragma once

#include <jansson.h>

#include "base/samples.h"

// For text that may not be UTF-8, such as a path or a driver's message.
json_t *json_from_text(const char *text);

// NULL and empty text become null.
json_t *json_text_or_null(const char *text);
// 0 becomes null.
json_t *json_number_or_null(int number);

// `p50` and `p99`, in milliseconds.
json_t *json_from_samples(const struct samples *samples);

struct json_field {
    const char *name;
    json_t *value;
};

// Takes the values' references, and returns the object.
json_t *json_add_fields(json_t *object, const struct json_field *fields, size_t count);
