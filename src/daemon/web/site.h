// What all connections to the web server share. It outlasts a server that a reload replaces.
#pragma once

#include <sys/queue.h>

#include "base/log.h"
#include "base/samples.h"
#include "daemon/client/tokens.h"
#include "daemon/stream/host.h"

struct site {
    struct host *host;
    struct tokens tokens;            // in effect
    struct tokens stored;            // `[web] token_file` takes the place of the one with control
    struct token metrics_token;      // opens /metrics and nothing else; empty: there is none
    char url[400];                   // of the page
    int64_t listening_since;         // at that address
    LIST_HEAD(, transfer) transfers; // of all viewers
    uint64_t bytes_sent, refused;
    struct samples send_delays; // from the encoder to a viewer's socket
    int64_t last_refusal_logged;
};

// Counts and logs someone who was turned away, but lets no one fill the log.
static inline void site_note_refusal(struct site *site, const char *address, const char *reason)
{
    site->refused++;
    if (clock_now() - site->last_refusal_logged < SECOND)
        return;
    site->last_refusal_logged = clock_now();
    log_warning("refused %s: %s", address, reason);
}
