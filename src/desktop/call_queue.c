#include "desktop/call_queue.h"

#include "base/clock.h"
#include "base/log.h"

#define DRAIN_LIMIT (500 * MILLISECOND)

enum {
    WAITING_MAX = 8192,
    RING_SIZE = WAITING_MAX + CALL_QUEUE_RESERVE
};

struct call_queue {
    int window, unanswered;
    int64_t drain_until;
    bool has_warned; // since it was last empty
    int first, count;
    struct waiting {
        sd_bus_message *call;
        enum call_kind kind;
    } ring[RING_SIZE];
};

static struct waiting *at(struct call_queue *queue, int position)
{
    return &queue->ring[(queue->first + position) % RING_SIZE];
}

static void send_some(struct call_queue *queue);

static int on_reply(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct call_queue *queue = data;
    const sd_bus_error *refusal = sd_bus_message_get_error(reply);
    if (refusal) // not its message, which may name the key
        log_debug("the desktop refused input: %s", refusal->name);
    queue->unanswered--;
    send_some(queue);
    return 0;
}

static void send_some(struct call_queue *queue)
{
    while (queue->count > 0 && queue->unanswered < queue->window) {
        sd_bus_message *call = at(queue, 0)->call;
        queue->first = (queue->first + 1) % RING_SIZE;
        queue->count--;
        queue->unanswered += sd_bus_call_async(NULL, NULL, call, on_reply, queue, 0) >= 0;
        sd_bus_message_unref(call);
    }
    queue->has_warned &= queue->count > 0;
}

bool call_queue_push(struct call_queue *queue, sd_bus_message *call, enum call_kind kind)
{
    if (!call)
        return false;
    if (queue->count >= (kind == CALL_ESSENTIAL ? RING_SIZE : WAITING_MAX)) {
        if (!queue->has_warned)
            log_warning("the desktop does not keep up with the input: some is left out");
        queue->has_warned = true;
        sd_bus_message_unref(call);
        return false;
    }
    *at(queue, queue->count++) = (struct waiting){call, kind};
    send_some(queue);
    return true;
}

bool call_queue_revoke(struct call_queue *queue)
{
    if (queue->count == 0 || at(queue, queue->count - 1)->kind != CALL_REVOCABLE)
        return false;
    sd_bus_message_unref(at(queue, --queue->count)->call);
    return true;
}

bool call_queue_is_draining(struct call_queue *queue)
{
    if (!queue->drain_until)
        queue->drain_until = clock_now() + DRAIN_LIMIT;
    return queue->unanswered > 0 && clock_now() < queue->drain_until;
}

struct call_queue *call_queue_create(int window)
{
    struct call_queue *queue = NEW(struct call_queue);
    queue->window = window;
    return queue;
}

void call_queue_destroy(struct call_queue *queue)
{
    if (!queue)
        return;
    for (int position = 0; position < queue->count; position++)
        sd_bus_message_unref(at(queue, position)->call);
    free(queue);
}
