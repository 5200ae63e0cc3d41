#pragma once

#include "config/config.h"

// Prints a line for punktd, the system, and each library and driver that is there.
void versions_report(const struct config *config);
