// Questions about one run of the paint kernel.
#pragma once

#include "picture/paint_params.h"
#include "picture/region.h"

// What `plain` is to be, once the rest is filled in.
bool paint_is_plain(const struct paint_params *params);

// How many groups of threads cover the areas.
int paint_groups(const struct paint_params *params, int block_width);
