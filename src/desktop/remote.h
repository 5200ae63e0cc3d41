// A RemoteDesktop session that has started. Mutter's and the portal's are two dialects of the same
// calls: the portal's have the session as their first argument, and are spelt differently.
#pragma once

#include "desktop/bus.h"

typedef char object_path[256];

struct remote {
    sd_bus *bus;
    bool is_portal;
    object_path session;
    object_path stream; // Mutter's name for what is captured
    uint32_t node;      // and the portal's
};

enum remote_part {
    REMOTE_INPUT,
    REMOTE_CLIPBOARD
};

// A call with the session filled in, for the caller to complete. NULL on failure, which sd-bus's
// functions pass on as an error of their own.
sd_bus_message *remote_new_call(const struct remote *remote, enum remote_part part,
                                const char *method);

// Completes and sends one at once. `on_reply` may be NULL. Returns a negative errno on failure.
int remote_call_clipboard(const struct remote *remote, sd_bus_slot **slot, const char *method,
                          sd_bus_message_handler_t on_reply, void *data, const char *types, ...);

int remote_match_clipboard(const struct remote *remote, sd_bus_slot **slot, const char *signal,
                           sd_bus_message_handler_t on_signal, void *data);

// Goes to the first of a signal's arguments that both dialects have.
bool remote_rewind(const struct remote *remote, sd_bus_message *signal);
