// What to capture. Holds no pointers: the daemon hands it to the engine as it is.
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum source_kind {
    SOURCE_KIND_PIPEWIRE,
    SOURCE_KIND_COUNT
};

struct capture_target {
    enum source_kind kind;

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
