// A connection's HTTP request and its response.
#pragma once

#include "daemon/web/site.h"
#include "daemon/web/viewer/channel.h"

// Starts zeroed, but for the first three.
struct http {
    struct site *site;
    struct lws *socket;
    const char *address;

    bool is_head, is_kept_open, clears_site;
    unsigned code; // 0 until there is a response
    const char *type;
    struct outgoing *body;

    // A download has these in place of a body.
    struct token ticket;
    char *disposition;
    int64_t left;

    bool has_written_header, has_written_body;
};

void http_finish(struct http *http);

// The request's headers have come.
void http_begin(struct http *http, const char *path);

// Whether it may become a WebSocket. If not, it has been told so.
bool http_allow_upgrade(struct http *http, const char *protocol);

// Whether it carries a viewer's download, which takes as long as it takes.
bool http_is_download(const struct http *http);

enum http_progress {
    HTTP_UNDER_WAY,
    HTTP_READY_FOR_MORE, // the response is written, and another request may come
    HTTP_ENDED
};

// The socket has room.
enum http_progress http_write(struct http *http);
