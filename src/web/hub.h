// The server thread's end of the exchange, which all its parts share.
#pragma once

#include "web/exchange.h"

struct hub {
    struct exchange *exchange;
    struct notice notice; // a copy of the daemon's
    struct census census; // published after each turn of the thread's loop
    bool has_posted;      // the daemon has to be woken for a letter
    unsigned pastes;      // by all viewers so far
    int64_t last_refusal_logged;
};

// Takes the letter, as exchange_post does.
bool hub_post(struct hub *hub, struct letter *letter);

// Counts and logs someone who was turned away, but lets no one fill the log.
void hub_note_refusal(struct hub *hub, const char *address, const char *reason);
