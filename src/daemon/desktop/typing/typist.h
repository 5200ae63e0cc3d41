// Stands between the seat and a session's injector. It keeps input in order with what is done to
// the clipboard, and types any character through an injector that takes only keys.
#pragma once

#include "base/queue.h"
#include "daemon/desktop/clipboard/clipboard.h"
#include "daemon/input/injector.h"

struct typist;

struct typist *typist_create(sd_event *loop);
void typist_destroy(struct typist *typist);

// Both may be NULL. What still waits goes to the ones before, at once. The compositor at
// `wayland_path`, if there is one, is asked for its layout.
void typist_set_injector(struct typist *typist, struct injector *injector,
                         const char *wayland_path);
void typist_set_clipboard(struct typist *typist, struct clipboard *clipboard);

// For the seat.
struct injector *typist_injector(struct typist *typist);

// Something to do with the clipboard. It is the first member of the caller's own struct.
struct typist_task {
    struct queue_item item;
    void (*run)(struct typist_task *task); // once, and frees it
};

// Runs it when applications have had time to copy or paste for the input before it. Later input
// waits for it. `size` counts against the limit on what may wait, past which nothing does.
void typist_add_task(struct typist *typist, struct typist_task *task, size_t size);
