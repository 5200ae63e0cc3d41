// What clients ask over HTTP and HTTPS. A stranger can pair, and read what it needs for that.
#pragma once

#include "daemon/moonlight/apps/apps.h"
#include "daemon/moonlight/http/pairing.h"
#include "daemon/moonlight/sessions.h"

// The parts that requests reach. The service owns it.
struct api {
    struct host *host;
    struct address address; // as configured; no host: it does not listen
    char name[HOST_NAME_MAX + 1];
    uint32_t formats; // that are offered: codec_format_bit of each

    struct identity identity;
    struct devices *devices; // the daemon's
    struct pairing *pairing;
    struct apps apps;
    struct sessions *sessions;
};

// For struct tcp_port, with the api as `data`.
void api_receive(void *data, struct exchange *exchange);
void api_forget(void *data, struct exchange *exchange);
