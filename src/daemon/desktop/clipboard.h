// The text on a RemoteDesktop session's clipboard.
#pragma once

#include <jansson.h>

#include "daemon/desktop/remote.h"

// A text is one of jansson's strings, which are checked to be UTF-8 and can be shared. Returns NULL
// for bytes that are no text, or too many.
json_t *clipboard_text(const char *bytes, size_t size);

struct clipboard_events {
    bool (*is_watched)(void *data);
    void (*copied)(void *data, const json_t *text);
};

struct clipboard;

// What it is given outlives it.
struct clipboard *clipboard_create(struct remote *remote, const struct clipboard_events *events,
                                   void *data);
void clipboard_destroy(struct clipboard *clipboard);

void clipboard_offer(struct clipboard *clipboard, json_t *text);
