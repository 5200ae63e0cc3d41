#include "base/samples.h"

#include <stdlib.h>

void samples_add(struct samples *samples, int64_t value)
{
    samples->values[samples->count++ % SAMPLES_KEPT] = value;
}

static int compare(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

int64_t samples_percentile(const struct samples *samples, int percent)
{
    size_t count = samples->count < SAMPLES_KEPT ? samples->count : SAMPLES_KEPT;
    if (count == 0)
        return 0;
    struct samples sorted = *samples;
    qsort(sorted.values, count, sizeof sorted.values[0], compare);
    return sorted.values[(count * percent + 99) / 100 - 1];
}
