// The daemon's event loop, with its signals and systemd's watchdog.
#pragma once

#include <systemd/sd-event.h>

#include "base/error.h"

// `on_signal` gets SIGTERM, SIGINT and SIGHUP. Call this before any thread starts, so that all of
// them leave the signals to the loop.
bool loop_create(sd_event **loop, sd_event_signal_handler_t on_signal, void *data,
                 struct error *error);
