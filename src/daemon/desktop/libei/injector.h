// Input through libei, which Mutter 45, KWin 6.1 and their portals offer.
#pragma once

#include <systemd/sd-bus.h>

#include "daemon/desktop/libei/devices.h"
#include "daemon/input/injector.h"

struct ei_setup {
    sd_event *loop;
    void *data;
    // A call whose reply begins with the socket; NULL on failure.
    sd_bus_message *(*new_request)(void *data);
    struct ei_monitor (*monitor)(void *data);
    // Whether input or a clipboard's contents are on their way by another channel. Events wait for
    // them.
    bool (*is_busy)(void *data);
    // For a desktop that gives only one connection, and NULL otherwise: a key is stuck until the
    // session ends.
    void (*restart)(void *data);

    const uint32_t *layout; // the active one, if libei does not tell; else NULL

    // It takes all input where the desktop has no libei, and these kinds in any case.
    struct injector *fallback;
    unsigned fallback_kinds;
};

// Takes the `fallback`.
#if HAVE_LIBEI
struct injector *ei_injector_create(const struct ei_setup *setup);
#else
static inline struct injector *ei_injector_create(const struct ei_setup *setup)
{
    return setup->fallback;
}
#endif
