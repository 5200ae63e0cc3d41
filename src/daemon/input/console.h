// The machine's own screen and keyboard, which is where the kernel's input devices lead.
#pragma once

#include "base/error.h"

// Whether the desktop on this process's session bus is the one that is shown there now.
bool console_shows_our_desktop(struct error *error);

// How many monitors are on, and how many are plugged in.
int console_monitors(void);
int console_connected_monitors(void);
