// Reads the reply to Mutter's DisplayConfig.GetCurrentState.
#pragma once

#include <stdbool.h>
#include <systemd/sd-bus.h>

struct monitors {
    char primary[64]; // its connector; empty when no monitor is on
    char all[256];    // the connectors of those that are on, for people
    bool has_real;    // not all of them are virtual
};

// Returns a negative errno for a reply of another shape.
int monitors_read(sd_bus_message *reply, struct monitors *monitors);
