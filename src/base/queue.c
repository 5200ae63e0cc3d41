#include "base/queue.h"

bool queue_is_full(const struct queue *queue)
{
    return (queue->max_count && queue->count >= queue->max_count) ||
           (queue->max_bytes && queue->bytes >= queue->max_bytes);
}

void queue_push(struct queue *queue, struct queue_item *item, size_t size)
{
    *item = (struct queue_item){.previous = queue->last, .size = size};
    *(queue->last ? &queue->last->next : &queue->first) = item;
    queue->last = item;
    queue->count++;
    queue->bytes += size;
}

static void *take_out(struct queue *queue, struct queue_item *item)
{
    if (!item)
        return NULL;
    *(item->previous ? &item->previous->next : &queue->first) = item->next;
    *(item->next ? &item->next->previous : &queue->last) = item->previous;
    queue->count--;
    queue->bytes -= item->size;
    return item;
}

void *queue_pop(struct queue *queue)
{
    return take_out(queue, queue->first);
}

void *queue_pop_last(struct queue *queue)
{
    return take_out(queue, queue->last);
}
