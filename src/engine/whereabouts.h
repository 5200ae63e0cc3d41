// Whose code the engine is running, in a page that it shares with the daemon. An engine that
// crashes or hangs has no last words, and this is how the daemon still knows what to blame.
#pragma once

#include "config/config.h"

struct whereabouts {
    keyword inside;       // the route or encoder that the capture thread is in, or empty
    bool crash_elsewhere; // a fatal signal struck another thread
};

// Maps the daemon's page, and from now on notes where a fatal signal strikes.
bool whereabouts_share(int fd);

// For the capture thread, before it calls into a candidate; "" once it is back. Costs no system
// call, and does no harm in a process that shares no page.
void whereabouts_enter(const char *name);
