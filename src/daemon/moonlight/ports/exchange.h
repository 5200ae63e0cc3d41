// HTTP, HTTPS and RTSP all have one request and one reply on each connection. Whoever connects is
// a stranger, so these exchanges are limited in number, size and time.
#pragma once

#include <openssl/ssl.h>
#include <sys/queue.h>

#include "base/timer.h"
#include "daemon/net/listener.h"

enum {
    REQUEST_MAX = 8192,
    EXCHANGES_MAX = 64 // at each port
};

// Others only read its members.
struct exchange {
    struct tcp_port *port;
    TAILQ_ENTRY(exchange) link;
    sd_event_source *source;
    SSL *tls; // NULL: it has none
    struct address peer, local;
    struct timer deadline;

    enum {
        EXCHANGE_READING,
        EXCHANGE_HELD,
        EXCHANGE_WRITING
    } state;
    uint8_t request[REQUEST_MAX];
    size_t request_size;
    char *reply;
    size_t reply_size, written;
};

// Set the first members, and open it. It must not move.
struct tcp_port {
    // More of the request has come. Unless this replies or holds, the rest is waited for.
    void (*received)(void *data, struct exchange *exchange);
    // One that was held has ended without a reply.
    void (*abandoned)(void *data, struct exchange *exchange);
    void *data;
    SSL_CTX *tls; // lent; NULL: none

    struct listener *listener;
    TAILQ_HEAD(, exchange) exchanges; // oldest first
};

bool tcp_port_open(struct tcp_port *port, sd_event *loop, const struct address *address,
                   struct error *error);
// Ends its exchanges. It need not be open.
void tcp_port_close(struct tcp_port *port);

// Takes the allocated reply, which may be empty. The exchange ends once that has been sent, but not
// within this call.
void exchange_reply(struct exchange *exchange, void *reply, size_t size);
// The reply will come later, within this time.
void exchange_hold(struct exchange *exchange, int64_t patience);
