// JSON strings for text that may not be UTF-8, such as a path or a driver's message.
#pragma once

#include <jansson.h>

json_t *json_from_text(const char *text);

// NULL and empty text become null.
json_t *json_text_or_null(const char *text);
