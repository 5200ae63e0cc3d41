// The recording and the push, each a subscriber with video settings of its own.
#pragma once

#include "daemon/stream/host.h"

extern const struct service_type outputs_service;
