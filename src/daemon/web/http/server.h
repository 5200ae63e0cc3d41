// libwebsockets on the daemon's loop, at one address and with one certificate. A reload that
// changes either replaces the server whole.
#pragma once

#include "daemon/net/listener.h"
#include "daemon/web/http/certificate.h"
#include "daemon/web/http/connections.h"

struct server {
    struct address address; // as configured
    struct certificate certificate;
    struct listener *listener;
    struct connections connections;

    struct lws_context *context;
    struct lws_vhost *vhost;
    SSL_CTX *unused_client;
    sd_event_source *idle;
    struct timer tick;
};

// Without a certificate's files it speaks plain HTTP. `old` is the server to be replaced, or NULL.
// That keeps running after a failure; otherwise the caller destroys it.
struct server *server_create(struct site *site, const struct address *address,
                             const struct certificate *certificate, struct server *old,
                             struct error *error);

// Says goodbye to the viewers, which takes 0.3 s at most.
void server_destroy(struct server *server);
