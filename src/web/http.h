// A connection's HTTP request and its response. On the server's thread.
#pragma once

#include "web/hub.h"

enum awaited {
    AWAITS_NOTHING,
    AWAITS_STATUS,
    AWAITS_METRICS
};

// Starts zeroed, but for the first three.
struct http {
    struct hub *hub;
    struct lws *socket;
    const char *address;

    bool is_head, is_kept_open;
    enum awaited awaited; // from the daemon
    unsigned code;        // 0 until there is a response
    const char *type;
    struct letter *body;
    bool has_written_header, has_written_body;
};

void http_finish(struct http *http);

// The request's headers have come.
void http_begin(struct http *http, const char *path);

// Whether it may become a WebSocket. If not, it has been told so.
bool http_allow_upgrade(struct http *http, const char *protocol);

// The daemon has sent its status, which this request may be waiting for.
void http_offer_status(struct http *http, const struct letter *status);

enum http_progress {
    HTTP_UNDER_WAY,
    HTTP_READY_FOR_MORE, // the response is written, and another request may come
    HTTP_ENDED
};

// The socket has room.
enum http_progress http_write(struct http *http);
