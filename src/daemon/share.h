// The daemon's side of `[share] cuda`: the socket, and the readers that each engine is handed.
#pragma once

#include "daemon/stream/host.h"

extern const struct service_type share_service;
