// What to capture. Holds no pointers: the daemon hands it to the engine as it is.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum source_kind {
    SOURCE_KIND_PIPEWIRE,
    SOURCE_KIND_WAYLAND,
    SOURCE_KIND_X11,
    SOURCE_KIND_COUNT
};

// A Wayland output's, a RandR monitor's or a connector's.
typedef char monitor_name[64];

struct capture_target {
    enum source_kind kind;
    monitor_name monitor; // empty where the desktop does not say
    bool resizable;       // by the daemon's session; the source just follows the size
    // Of a virtual monitor, while no client has set one; else 0. A session may leave it out.
    int own_width, own_height;

    char display[108];   // the Wayland socket's path, or as in DISPLAY
    char authority[256]; // as in XAUTHORITY

    // The rest is for PipeWire, but `socket` is also where sound comes from.

    // A node with a name is waited for whenever it is missing.
    char name[256];
    // One without was made for us, and is lost for good when it goes. PipeWire uses ids again, so
    // its serial number has to match too once that is known; 0 until then.
    uint32_t id;
    uint64_t serial;

    int width, height; // of a virtual monitor, which takes the size that is asked for; else 0

    char socket[108]; // PipeWire's; empty: the usual one
    // It is the portal's: every connection to PipeWire has to come from there, and the size is
    // only a wish.
    bool restricted;
};
