// The daemon: one loop that owns what users would lose (the desktop's session, the outputs), and
// never loads a driver.
#pragma once

#include "config/config.h"

// Runs until SIGTERM or SIGINT, and returns the exit code. `config` is what `origin` holds now.
int daemon_main(const struct config *config, const struct config_origin *origin);
