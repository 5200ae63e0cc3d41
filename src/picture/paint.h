// Questions about one run of the paint kernel.
#pragma once

#include "picture/paint_params.h"
#include "picture/region.h"

// Whether the integer kernels can do this job: 8 bits in and out, 4:2:0, and nothing to scale,
// turn or frame with bars.
bool paint_is_plain(const struct paint_params *params);

// How many groups of threads cover the areas.
int paint_groups(const struct paint_params *params, int block_width);
