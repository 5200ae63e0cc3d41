// A first-in, first-out queue with limits on its items and their bytes. It neither allocates nor
// locks. Set `max_count` and `max_bytes` and zero the rest to start one.
#pragma once

#include "base/util.h"

// The first member of whatever is queued, which can be in one queue at a time.
struct queue_item {
    struct queue_item *previous, *next;
    size_t size;
};

struct queue {
    size_t max_count, max_bytes; // 0: no limit
    size_t count, bytes;
    struct queue_item *first, *last;
};

// Whether it has reached a limit. The item that passes `max_bytes` still goes in, so none is too
// large for an empty queue.
bool queue_is_full(const struct queue *queue);

// Appends an item that counts as `size` bytes, even past the limits: ask queue_is_full first for
// any that may be left out.
void queue_push(struct queue *queue, struct queue_item *item, size_t size);

// These remove and return the oldest item or the newest; NULL if there is none.
void *queue_pop(struct queue *queue);
void *queue_pop_last(struct queue *queue);
