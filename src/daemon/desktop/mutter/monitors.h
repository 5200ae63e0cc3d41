// Mutter's monitors: reads the reply to DisplayConfig.GetCurrentState, and asks for a change.
#pragma once

#include "config/config.h"
#include "daemon/desktop/session.h"

enum {
    SCALES_MAX = 32
};

struct monitor {
    char connector[64];
    unsigned cast_number; // counts the monitors made for screen casts, from 1; else 0
    bool is_fixed;        // a virtual one from Mutter's command line, which has one mode
    int underscanning;    // these two are only handed back
    uint32_t colour_mode;

    // The rest is zero unless it is on.
    char mode[64];
    struct size size; // in pixels, upright
    double rate;
    double scales[SCALES_MAX];
    int scale_count;

    int group; // from 1; the same for those that mirror each other
    struct placement {
        int32_t x, y;
        double scale;
        uint32_t transform;
        int primary;
    } placement;
};

struct monitors {
    uint32_t serial;
    bool logical_layout; // the desktop's coordinates are divided by each monitor's scale
    struct monitor list[MONITORS_MAX];
    int count, group_count;

    char primary[64]; // its connector; empty when no monitor is on
    char all[256];    // the connectors of those that are on, for people
    bool has_real;    // not all of them are virtual
};

// These return a negative errno on failure, as for a reply of another shape.
int monitors_read(sd_bus_message *reply, struct monitors *monitors);

// Completes a call of ApplyMonitorsConfig that changes one monitor's scale, until the next change.
// With `alone`, it turns the others off.
int monitors_write_scale(sd_bus_message *call, const struct monitors *monitors,
                         const struct monitor *scaled, double scale, bool alone);
