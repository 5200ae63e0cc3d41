// What a desktop offers, and its monitors.
#pragma once

#include "base/error.h"
#include "capture/target.h"
#include "config/config.h"

enum {
    MONITORS_MAX = 32
};

struct monitor_info {
    monitor_name name; // as `[capture] monitor` takes it
    struct size size;  // in pixels, upright
    double rate;       // in Hz; 0: not known
    double scale;
    bool is_primary;
    bool is_virtual; // nobody sits at it, so clients may resize it
};

// What a session has found. The texts are for `punktd doctor`, and are constants.
struct desktop_facts {
    // How it gets each, such as "wlr-screencopy", or "none: " and what to install.
    const char *picture, *input, *clipboard, *resizing;
    bool can_add_monitor; // for `[capture] monitor = virtual`
    int monitor_count;    // those that are on
    struct monitor_info monitors[MONITORS_MAX];
};

// The monitor of this name, or for `auto` the primary one or else the first by name, or for
// `virtual` the first virtual one. If there is none, the error says what is waited for.
const struct monitor_info *desktop_facts_find(const struct desktop_facts *facts, const char *name,
                                              struct error *error);

// By its very name, or NULL.
const struct monitor_info *desktop_facts_named(const struct desktop_facts *facts, const char *name);
