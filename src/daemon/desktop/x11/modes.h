// The sizes and rates of an X server's monitors, through RandR. On the agent's thread.
#pragma once

#include "capture/x11/server.h"
#include "daemon/desktop/session.h"

// `count` is how many monitors are on.
struct monitor_info modes_describe(xcb_connection_t *connection, xcb_window_t root,
                                   const struct x11_monitor *monitor, int count);

// Changes the screen and its monitor, if that is a virtual one. A size that the server has no room
// for is scaled down.
void modes_set(xcb_connection_t *connection, xcb_window_t root, const struct mode_request *request);
