// What goes back to the desktop: input and the clipboard. It outlasts sessions, and each tells it
// what the desktop has granted. On the daemon's loop. No call blocks or calls the listener, and
// what the desktop cannot take now is left out.
#pragma once

#include <systemd/sd-event.h>

#include "daemon/desktop/clipboard/clip.h"
#include "daemon/input/seat.h"

struct desktop_abilities {
    bool input, clipboard;
    bool resize; // the monitor is a virtual one
};

struct controls_listener {
    // Ask controls_abilities. A session that ends releases all that was held.
    void (*abilities_changed)(void *data);
    // By an application. Without a clip, which is lent, `failure` says why it cannot be passed on.
    void (*copied)(void *data, struct clip *clip, const char *failure);
    // A controls_set_clipboard has taken effect. It may come from within that call.
    void (*pasted)(void *data, unsigned client);
};

// What a client's clip may replace. The client cannot decide that alone, as a newer copy may still
// be on its way to it.
enum replaces {
    REPLACES_ALL,
    REPLACES_OLDER,   // not what an application has copied since its controls_mark_clipboard
    REPLACES_NO_COPY, // not what an application has copied at any time
};

struct clipboard_backend;
struct controls;
struct remote;

// For protocols.

// There is one listener; NULL removes it.
void controls_listen(struct controls *controls, const struct controls_listener *listener,
                     void *data);
// Those of the session that there is now.
struct desktop_abilities controls_abilities(const struct controls *controls);
struct seat *controls_seat(const struct controls *controls);

// What applications copy is read only while this is on. It starts off.
void controls_watch_clipboard(struct controls *controls, bool watched);
// What it holds, lent; NULL if that is unknown, or cannot be passed on.
struct clip *controls_clipboard(const struct controls *controls);

// These two take effect in order with the input, after what that has made applications copy.
// `client` is its number. The clip does not come back as `copied`.
void controls_mark_clipboard(struct controls *controls, unsigned client);
void controls_set_clipboard(struct controls *controls, unsigned client, struct clip *clip,
                            enum replaces replaces);

// For sessions. Input and the clipboard are ignored unless they are wanted.

// These take what they are given, and destroy it in controls_end_session, or at once if it is not
// wanted. A later one replaces the one before; NULL only takes that away.
void controls_take_injector(struct controls *controls, struct injector *injector);
void controls_take_clipboard(struct controls *controls, struct clipboard_backend *backend);

// The same through a RemoteDesktop session on D-Bus, which is attached first. Returns its copy.
struct remote *controls_attach(struct controls *controls, const struct remote *remote);
void controls_grant_input(struct controls *controls);
void controls_grant_clipboard(struct controls *controls);

// The desktop has no way to take input, for this reason. The kernel's devices then stand in, if
// they reach it. It is not for input that the user has refused.
void controls_lack_input(struct controls *controls, const char *reason);
void controls_grant_resize(struct controls *controls);
// As for seat_set_area.
void controls_set_area(struct controls *controls, struct size area);

// For the desktop, in this order.

struct controls *controls_create(sd_event *loop);
void controls_begin_session(struct controls *controls, struct desktop_abilities wanted,
                            bool is_headless);
// The machine's own screen does not show it, so uinput is not used. Before any injector.
void controls_set_headless(struct controls *controls);
// The socket of its compositor, or an empty one. It tells the keyboard's layout.
void controls_set_wayland(struct controls *controls, const char *path);
// Whether the session may be used. With false, all that is held is released.
void controls_set_live(struct controls *controls, bool live);
// Whether those releases are still on their way. The session's bus must run meanwhile.
bool controls_is_draining(struct controls *controls);
// Right before the session's bus is closed.
void controls_end_session(struct controls *controls);
void controls_destroy(struct controls *controls);
