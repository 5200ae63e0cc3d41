// The text or image on a desktop's clipboard, through any back end.
#pragma once

#include <systemd/sd-event.h>

#include "daemon/desktop/clipboard/backend.h"

struct clipboard_events {
    // By an application. Without a clip, which is lent, `failure` says why it cannot be passed on.
    void (*copied)(void *data, struct clip *clip, const char *failure);
};

struct clipboard;

// It takes the back end. The rest outlives it.
struct clipboard *clipboard_create(sd_event *loop, struct clipboard_backend *backend,
                                   const struct clipboard_events *events, void *data);
void clipboard_destroy(struct clipboard *clipboard);

// What applications copy is read only while this is on. What the clipboard holds when it is turned
// on is read too, but `copied` is not called for it.
void clipboard_watch(struct clipboard *clipboard, bool watched);
// What it holds, lent, if that is known and can be passed on.
struct clip *clipboard_current(const struct clipboard *clipboard);
// When an application copied what it holds. 0 if it is empty, or holds what was offered.
int64_t clipboard_copied_at(const struct clipboard *clipboard);

// Not while it is borrowed.
void clipboard_offer(struct clipboard *clipboard, struct clip *clip);

// Neither may call the clipboard. `lent` may come from within clipboard_borrow.
struct loan_events {
    void (*lent)(void *data, bool success); // it fails if what is there cannot be kept
    void (*taken)(void *data);              // by an application
};

// For typing by pasting: saves the content in all its types, and offers `text` in its place.
// `copied` is not called for either.
void clipboard_borrow(struct clipboard *clipboard, const char *text,
                      const struct loan_events *events, void *data);
// Ends a loan, if there is one. What an application has copied meanwhile stays.
void clipboard_give_back(struct clipboard *clipboard);
