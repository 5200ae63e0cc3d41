// The routes and encoders that this build has, in the order in which `auto` tries them.
#pragma once

#include "encode/encoder.h"
#include "route/route.h"

// Both end with NULL.
extern const struct route_type *const all_routes[];
extern const struct encoder_type *const all_encoders[];

// The encoders that a build option left out, each with the reason. Ends with a NULL name.
extern const struct missing_encoder {
    const char *name, *reason;
} missing_encoders[];
