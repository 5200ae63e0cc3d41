// libwebsockets, on a thread of its own. These are called on the daemon's loop; everything else
// goes through the exchange.
#pragma once

#include "web/certificate.h"
#include "web/exchange.h"

struct server;

// `exchange` outlives it, and has its first notice. It adds to the eventfd `wake_fd` when there is
// something new for the daemon. Without a certificate's files it speaks plain HTTP.
struct server *server_create(const struct certificate *certificate, struct exchange *exchange,
                             int wake_fd, struct error *error);

// Says goodbye to the viewers, which takes half a second at most, and lets go of their keys.
void server_destroy(struct server *server);

// There is a letter or a notice for it.
void server_wake(struct server *server);
