#pragma once

#include "config/config.h"

// In a shell that was reached over SSH, logs the command that leads to a server on loopback.
void tunnel_suggest(const struct address *bound);
