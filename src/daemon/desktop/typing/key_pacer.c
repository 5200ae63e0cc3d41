#include "daemon/desktop/typing/key_pacer.h"

#include "daemon/input/keys.h"

#define ARRIVAL_TIME (30 * MILLISECOND)

struct waiting_event {
    struct queue_item item;
    struct input_event event;
};

// The desktop presses modifiers along with a keysym.
static int64_t delay_for(const struct key_pacer *pacer, const struct input_event *event)
{
    bool changes_modifiers =
        event->kind == INPUT_KEYSYM || (event->kind == INPUT_KEY && key_is_modifier(event->code));
    return pacer->is_on && changes_modifiers ? pacer->last_press + ARRIVAL_TIME - clock_now() : 0;
}

static bool send_now(struct key_pacer *pacer, const struct input_event *event)
{
    if (event->pressed && (event->kind == INPUT_KEYSYM ||
                           (event->kind == INPUT_KEY && !key_is_modifier(event->code))))
        pacer->last_press = clock_now();
    return pacer->injector->type->send(pacer->injector, event);
}

static void send_first(struct key_pacer *pacer)
{
    struct waiting_event *first = queue_pop(&pacer->waiting);
    send_now(pacer, &first->event);
    free(first);
}

static void on_timer(void *data)
{
    struct key_pacer *pacer = data;
    while (pacer->waiting.count) {
        int64_t delay = delay_for(pacer, &((struct waiting_event *)pacer->waiting.first)->event);
        if (delay > 0) {
            timer_start(&pacer->timer, delay);
            return;
        }
        send_first(pacer);
    }
    pacer->drained(pacer->data);
}

bool key_pacer_send(struct key_pacer *pacer, const struct input_event *event)
{
    if (!pacer->waiting.count) {
        int64_t delay = delay_for(pacer, event);
        if (delay <= 0)
            return send_now(pacer, event);
        timer_start(&pacer->timer, delay);
    }
    struct waiting_event *waiting = NEW(struct waiting_event);
    waiting->event = *event;
    queue_push(&pacer->waiting, &waiting->item, 0);
    return true;
}

void key_pacer_flush(struct key_pacer *pacer)
{
    timer_stop(&pacer->timer);
    while (pacer->waiting.count)
        send_first(pacer);
}

void key_pacer_init(struct key_pacer *pacer, sd_event *loop, void (*drained)(void *data),
                    void *data)
{
    *pacer = (struct key_pacer){.drained = drained, .data = data};
    timer_init(&pacer->timer, loop, on_timer, pacer);
}

void key_pacer_finish(struct key_pacer *pacer)
{
    key_pacer_flush(pacer);
    timer_finish(&pacer->timer);
}
