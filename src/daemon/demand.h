// One encode, many consumers: the one stream that serves all that they demand.
#pragma once

#include "consumer/consumer.h"
#include "engine/pace.h"

// The wishes in the result are those that are granted.
struct demand demand_merge(const struct demand *demands, int count);

// `ceiling` is the configured bitrate.
struct pace demand_pace(const struct demand *demand, int ceiling);
