// Makes D-Bus calls in order, with few of them unanswered at a time, so that a desktop that hangs
// costs a bounded amount of memory. Destroy it only together with its bus.
#pragma once

#include "desktop/bus.h"

enum call_kind {
    CALL_ORDINARY,
    // Taken by a queue that is full. There are at most CALL_QUEUE_RESERVE of these in a row.
    CALL_ESSENTIAL,
    CALL_REVOCABLE,
};

enum {
    CALL_QUEUE_RESERVE = 64
};

struct call_queue;

// `window` is how many calls may be unanswered.
struct call_queue *call_queue_create(int window);
void call_queue_destroy(struct call_queue *queue);

// Takes the reference. Returns false if the queue is full, or `call` is NULL.
bool call_queue_push(struct call_queue *queue, sd_bus_message *call, enum call_kind kind);

// Whether calls are unanswered, for half a second at most from the first time that it is asked.
bool call_queue_is_draining(struct call_queue *queue);

// Takes the last call back, if it is revocable and still waits.
bool call_queue_revoke(struct call_queue *queue);
