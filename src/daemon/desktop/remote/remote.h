// A RemoteDesktop session that has started. Mutter's and the portal's are two dialects of the same
// calls: the portal's have the session as their first argument, and are spelt differently.
#pragma once

#include "base/queue.h"
#include "daemon/desktop/bus.h"
#include "daemon/desktop/libei/injector.h"

typedef char object_path[256];

// Zero what is not set to start one. It must not move once a call is queued.
struct remote {
    sd_bus *bus;
    bool is_portal;
    object_path session;
    object_path stream;        // Mutter's name for what is captured
    uint32_t node;             // and the portal's
    struct ei_monitor monitor; // and libei's, which needs none while there is only one stream
    bool lacks_touch;
    bool is_kde;
    void (*restart)(void *data); // ends the portal's session, for another to follow
    void *data;

    struct queue waiting;
    int unanswered;
    sd_event_source *pause; // NULL unless it is paused
    int64_t drain_until;
    bool has_warned; // since the queue was last empty
};

// Only right before its bus is closed. Leaves it zeroed.
void remote_finish(struct remote *remote);

enum remote_part {
    REMOTE_INPUT,
    REMOTE_CLIPBOARD
};

// A call with the session filled in, for the caller to complete. NULL on failure, which sd-bus's
// functions pass on as an error of their own.
sd_bus_message *remote_new_call(const struct remote *remote, enum remote_part part,
                                const char *method);

enum call_kind {
    CALL_ORDINARY,
    CALL_ESSENTIAL, // taken by a full queue too: the caller limits how many come in a row
    CALL_REVOCABLE,
};

// Completes a call, and takes its reference. Queued calls are made in order, with few unanswered at
// a time, so that a desktop that hangs costs bounded memory. Returns false if it is left out.
bool remote_queue(struct remote *remote, enum call_kind kind, sd_bus_message *call,
                  const char *types, ...);

// What is queued from now on waits for so long.
void remote_pause(struct remote *remote, int64_t delay);

// Takes the last call back, if it is revocable and still waits.
bool remote_revoke(struct remote *remote);

// Whether calls wait or are unanswered.
bool remote_is_busy(const struct remote *remote);

// Whether calls are unanswered, for half a second at most from the first time that it is asked.
bool remote_is_draining(struct remote *remote);

// Completes and sends one at once. `on_reply` may be NULL. Returns a negative errno on failure.
int remote_call_clipboard(const struct remote *remote, sd_bus_slot **slot, const char *method,
                          sd_bus_message_handler_t on_reply, void *data, const char *types, ...);

int remote_match_clipboard(const struct remote *remote, sd_bus_slot **slot, const char *signal,
                           sd_bus_message_handler_t on_signal, void *data);

// Goes to the first of a signal's arguments that both dialects have.
bool remote_rewind(const struct remote *remote, sd_bus_message *signal);
