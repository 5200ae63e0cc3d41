// A function that can fail returns false or NULL and leaves the cause in the caller's error, in
// words for the user: what was tried, the answer, and the remedy where there is one.
#pragma once

#include "base/util.h"

struct error {
    char text[768];
    bool from_desktop; // neither the route nor the encoder is to blame
};

// The arguments may include the error's own text, to add context to it.
void error_set(struct error *error, const char *format, ...) PRINTF(2, 3);

// For `return fail(error, ...)`.
#define fail(error, ...) (error_set(error, __VA_ARGS__), false)
