// The text or image on a desktop's clipboard, through any back end.
#pragma once

#include <systemd/sd-event.h>

#include "daemon/desktop/clipboard_backend.h"

struct clipboard_events {
    bool (*is_watched)(void *data);
    // By an application. Without a clip, which is lent, `failure` says why it cannot be passed on.
    void (*copied)(void *data, struct clip *clip, const char *failure);
};

struct clipboard;

// It takes the back end. The rest outlives it.
struct clipboard *clipboard_create(sd_event *loop, struct clipboard_backend *backend,
                                   const struct clipboard_events *events, void *data);
void clipboard_destroy(struct clipboard *clipboard);

void clipboard_offer(struct clipboard *clipboard, struct clip *clip);
