// Makes D-Bus calls in order, with few of them unanswered at a time, so that a desktop that hangs
// costs a bounded amount of memory. Destroy it only together with its bus.
#pragma once

#include "desktop/bus.h"

enum call_kind {
    CALL_ORDINARY,
    // Taken by a queue that is full, and still sent by one that is destroyed. There must be at most
    // CALL_QUEUE_RESERVE more of these than of the others.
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

// Takes the last call back, if it is revocable and still waits.
bool call_queue_revoke(struct call_queue *queue);
