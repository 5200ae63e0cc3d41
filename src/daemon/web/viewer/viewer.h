// A WebSocket that speaks docs/viewer-protocol.md: a client's wire format, once it has shown a
// token.
#pragma once

#include "daemon/web/viewer/channel.h"
#include "daemon/web/viewer/clipboard.h"
#include "daemon/web/viewer/codec_string.h"
#include "daemon/web/viewer/keys.h"
#include "daemon/web/viewer/peripherals.h"
#include "daemon/web/viewer/picture.h"
#include "daemon/web/viewer/visitor.h"

struct viewer {
    struct site *site;
    const char *address;
    struct channel channel;
    struct client *client; // from its hello until it is being closed
    struct visitor visitor;
    struct peripherals peripherals;
    struct keys keys;
    struct viewer_picture picture;
    struct viewer_clipboard clipboard;

    // As it was last told.
    json_t *state, *format, *pairing;
    int64_t last_stats;
    uint32_t frames_written;
};

// `address` outlives it.
struct viewer *viewer_create(struct site *site, struct lws *socket, const char *address);
void viewer_destroy(struct viewer *viewer);

// For the library's callbacks. Writing returns false when the connection is to end.
void viewer_receive(struct viewer *viewer, const void *part, size_t size);
void viewer_receive_pong(struct viewer *viewer, size_t size);
bool viewer_write(struct viewer *viewer);

// Does what time has made due. Call it ten times a second while it has a client.
void viewer_tend(struct viewer *viewer, int64_t now);
