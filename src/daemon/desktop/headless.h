// Finds the private desktops that punktd-desktop runs.
#pragma once

#include "base/util.h"

// Short enough for the sockets in it.
typedef char desktop_folder[96];

// Whether this process was started on one, or with `punktd-desktop --join`.
bool headless_is_joined(void);

// Whether the one in that folder, or else the one that was joined, was started with --monitor.
bool headless_is_sized(const desktop_folder folder);

// Whether the one of this name runs, is starting, or is an enabled service, which may start at any
// time. Sets `folder` only then.
bool headless_find(const char *name, desktop_folder folder);
