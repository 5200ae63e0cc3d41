// The latest measurements of one duration, for percentiles.
#pragma once

#include <stdint.h>

enum {
    SAMPLES_KEPT = 1024
};

struct samples {
    int64_t values[SAMPLES_KEPT];
    uint64_t count; // ever added
};

void samples_add(struct samples *samples, int64_t value);

// The value that `percent` of those kept do not exceed; 0 when there are none.
int64_t samples_percentile(const struct samples *samples, int percent);
