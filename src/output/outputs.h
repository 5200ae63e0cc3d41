// The recording and the push, as one consumer.
#pragma once

#include "consumer/consumer.h"

extern const struct consumer_type outputs_consumer;
