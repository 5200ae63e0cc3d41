// The thread of an X11 session: it does on the server what the daemon's loop asks for.
#pragma once

#include "capture/x11/server.h"
#include "capture/x11/worker.h"
#include "daemon/desktop/session.h"
#include "daemon/desktop/x11/keyboard.h"
#include "daemon/desktop/x11/messages.h"

struct agent_screen {
    bool has_input;
    int monitor_count;
    struct agent_monitor {
        struct monitor_info info;
        int x, y;
    } monitors[X11_MONITORS_MAX];
};

void agent_run(struct x11_worker *worker, xcb_connection_t *connection, xcb_screen_t *screen,
               struct error *error);
