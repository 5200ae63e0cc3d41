// Questions about one run of the paint kernel.
#pragma once

#include "picture/paint_params.h"
#include "picture/pixel_format.h"
#include "picture/region.h"

// Fills in how the buffer's pixels lie, and so the mirror's.
void paint_set_source(struct paint_params *params, enum pixel_format format, struct rect crop);

// Whether the integer kernels can do this job: 8 bits in and out, 4:2:0, and nothing to scale,
// turn or frame with bars.
bool paint_is_plain(const struct paint_params *params);

// How many groups of threads cover the areas.
int paint_groups(const struct paint_params *params, int block_width);
