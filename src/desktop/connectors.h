// What the kernel knows of the machine's monitors.
#pragma once

#include <stdbool.h>

bool connectors_have_monitor(void);
