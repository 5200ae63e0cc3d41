// How to reach an X server on this machine, and what it shows. Functions that take a connection
// wait for the server, so they are for a worker's thread.
#pragma once

#include <xcb/xcb.h>

#include "base/error.h"
#include "capture/target.h"
#include "picture/rect.h"

// For what libxcb returns.
#define AUTO_FREE CLEANUP(free_pointee)

static inline void free_pointee(void *pointer)
{
    free(*(void **)pointer);
}

// Without the bit that says that a client has sent it.
static inline int x11_event_type(const xcb_generic_event_t *event)
{
    return event->response_type & 0x7f;
}

struct x11_address {
    char display[108], authority[4096];
    int number, screen;
};

// An empty `authority` stands for ~/.Xauthority.
bool x11_address_init(struct x11_address *address, const char *display, const char *authority,
                      struct error *error);
// Does not block. With `only_trusted`, the server must be this user's or root's. -1 on failure.
int x11_open_socket(const struct x11_address *address, bool only_trusted, struct error *error);
// Takes the socket. It refuses Xwayland, and a server that lacks an extension which punktd needs.
xcb_connection_t *x11_connect(int socket, const struct x11_address *address, xcb_screen_t **screen,
                              struct error *error);

void x11_round_trip(xcb_connection_t *connection);
xcb_atom_t x11_atom(xcb_connection_t *connection, const char *name);
// Cuts what does not fit. The name is empty if there is no such atom.
void x11_atom_name(xcb_connection_t *connection, xcb_atom_t atom, char *name, size_t size);

enum {
    X11_MONITORS_MAX = 32
};

struct x11_monitor {
    monitor_name name;
    struct rect area; // within the root window
    bool is_primary;
    uint32_t output; // RandR's; 0 unless it has just one
};

// Those that are on, or else the whole screen as one. Returns how many.
int x11_read_monitors(xcb_connection_t *connection, xcb_window_t root,
                      struct x11_monitor monitors[X11_MONITORS_MAX]);
// Asks for the events for which x11_changes_monitors is true.
void x11_watch_monitors(xcb_connection_t *connection, xcb_window_t root);
bool x11_changes_monitors(xcb_connection_t *connection, xcb_window_t root,
                          const xcb_generic_event_t *event);
