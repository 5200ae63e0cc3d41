// A viewer's files on their way. An upload comes over its WebSocket, as far as it has been allowed.
// A download is an HTTP response, which the browser saves by itself, at an address that works once.
#pragma once

#include "daemon/web/files/file_job.h"
#include "daemon/web/site.h"
#include "daemon/web/viewer/request.h"

// The link is probed with WebSocket pings of this size. A browser answers those without the page's
// help, so a busy page does not look like a full link.
enum {
    TRANSFERS_PING_SIZE = 2
};

struct channel;
struct lws;
struct transfers;

// Both outlive them.
struct transfers *transfers_create(struct site *site, struct channel *channel);
void transfers_destroy(struct transfers *transfers);

// Ends those under way and refuses new ones, with this constant reason. NULL allows them again.
void transfers_forbid(struct transfers *transfers, const char *reason);

void transfers_obey(struct transfers *transfers, const struct request *request);
// The next bytes of the upload. False: they are more than was allowed.
bool transfers_receive(struct transfers *transfers, const void *bytes, size_t size);
// False if none was awaited.
bool transfers_receive_pong(struct transfers *transfers);

// For the HTTP response. A download can end at any time, so it is found anew for each call.
struct transfer *download_find(struct site *site, const struct token *ticket);
// NULL the second time. The socket is asked to write whenever more may go, and at the end.
const struct file_job *download_claim(struct transfer *download, struct lws *socket);
// As much as may go now.
size_t download_take(struct transfer *download, uint8_t *bytes, size_t most);
// The response is over, whole or not.
void download_close(struct transfer *download);
