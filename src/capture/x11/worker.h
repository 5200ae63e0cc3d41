// A thread with a connection to an X server. libxcb blocks, and a server may be stopped or grabbed
// for any length of time, so only this thread talks to it. It exchanges messages with its owner,
// who never waits for it.
#pragma once

#include <xcb/xcb.h>

#include "base/error.h"
#include "base/queue.h"

enum {
    // The thread's last message. Its body is a struct error.
    X11_ENDED = -1
};

// Whoever takes one frees it.
struct x11_message {
    struct queue_item item;
    int type;
    uint32_t serial;
    size_t size;
    _Alignas(max_align_t) char body[]; // with a NUL after it
};

// Copies the body, or zeroes it if that is NULL.
struct x11_message *x11_message_create(int type, const void *body, size_t size);

struct x11_worker;

struct x11_job {
    const char *display, *authority; // as in DISPLAY and XAUTHORITY
    bool is_guess;                   // nobody has named this server, so another user's is refused
    // On the thread, once it is connected. It may say in `error` why it has returned.
    void (*run)(struct x11_worker *worker, xcb_connection_t *connection, xcb_screen_t *screen,
                struct error *error);
};

// For the owner.

struct x11_worker *x11_worker_start(const struct x11_job *job, struct error *error);
// Gives the worker up. With `finish`, the thread still gets the messages that wait, and may tidy up
// on the server; the process gives it a moment for that when it exits. NULL is allowed.
void x11_worker_stop(struct x11_worker *worker, bool finish);
void x11_worker_send(struct x11_worker *worker, struct x11_message *message);
// Whether so much waits for the thread that only what is essential should be sent.
bool x11_worker_is_full(struct x11_worker *worker);
// Readable for as long as x11_worker_receive has a message.
int x11_worker_fd(const struct x11_worker *worker);
struct x11_message *x11_worker_receive(struct x11_worker *worker);
// A file that both may use, and that lasts as long as the worker. It starts empty.
int x11_worker_memory(const struct x11_worker *worker);

// For the thread.

void x11_worker_report(struct x11_worker *worker, struct x11_message *message);
// Sends the requests so far, and waits for an event, a message or the deadline. What has not come
// is NULL. Returns false once the server or the owner has gone.
bool x11_worker_wait(struct x11_worker *worker, int64_t deadline, xcb_generic_event_t **event,
                     struct x11_message **message);
