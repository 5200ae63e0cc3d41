// A compositor replaces its devices whenever a monitor or the keymap changes, and drops what is on
// its way to the old ones. So a ping follows each event, and an event is kept until that is
// answered. All that are unanswered are for one device: nothing overtakes one that is sent again.
#include "daemon/desktop/libei/injector.h"

#include <string.h>

#include "base/log.h"
#include "base/queue.h"
#include "base/timer.h"
#include "daemon/desktop/bus.h"

// How long events wait for a device that is paused or missing. Later they would only surprise.
#define DEVICE_PATIENCE SECOND
#define DEVICE_POLL (25 * MILLISECOND)

enum {
    WAITING_MAX = 8192,
    UNANSWERED_MAX = 32,
    OWN_KINDS = 1 << INPUT_KEY | 1 << INPUT_KEYSYM | 1 << INPUT_BUTTON | 1 << INPUT_POINTER_TO |
                1 << INPUT_POINTER_BY | 1 << INPUT_WHEEL_STEPS | 1 << INPUT_WHEEL_SMOOTH |
                1 << INPUT_WHEEL_FINE | 1 << INPUT_TOUCH,
};

enum state {
    STATE_CONNECTING,
    STATE_CONNECTED,
    STATE_STUCK,   // something is held on a device that has gone: only a disconnect releases it
    STATE_LEAVING, // for that reason, once the compositor has shown that it is not leaving itself
    STATE_WITHOUT_LIBEI,
};

struct entry {
    struct queue_item item;
    struct input_event event;
    struct ei_monitor monitor;
};

struct ei_injector {
    struct injector base;
    struct ei_setup setup;
    enum state state;
    sd_bus_slot *request;
    struct ei_devices *devices;

    struct queue waiting, unanswered;
    struct queue owed; // releases for a device that was missing
    bool has_warned;
    struct ei_device *device; // that the unanswered went to
    int pings, spare_pings;   // the spare ones are the oldest, and belong to no event

    sd_event_source *retry; // on while the other channel is busy
    struct timer poll;
    int64_t missing_since;  // the device for the first that waits; 0: it is not missing
    unsigned missing_kinds; // their devices are not waited for any more
    // The device on which each key, button and then finger is down, as far as it has been answered.
    struct ei_device *held[KEY_CNT + INJECTOR_HELD_MAX];
    struct chord chord;
};

static bool is_press_or_release(const struct input_event *event)
{
    return event->kind == INPUT_KEY || event->kind == INPUT_KEYSYM || event->kind == INPUT_BUTTON ||
           event->kind == INPUT_TOUCH;
}

// NULL for a kind that holds nothing.
static struct ei_device **holder_of(struct ei_injector *injector, const struct input_event *event)
{
    if (!is_press_or_release(event) || event->kind == INPUT_KEYSYM)
        return NULL;
    return &injector->held[event->code + (event->kind == INPUT_TOUCH ? KEY_CNT : 0)];
}

static struct entry *add_entry(struct queue *queue, const struct input_event *event)
{
    struct entry *entry = NEW(struct entry);
    entry->event = *event;
    queue_push(queue, &entry->item, 0);
    return entry;
}

static struct entry *first_of(const struct queue *queue)
{
    return (struct entry *)queue->first;
}

// Moves all of `entries` ahead of those that wait.
static void put_back(struct ei_injector *injector, struct queue *entries)
{
    if (!entries->count)
        return;
    while (injector->waiting.count)
        queue_push(entries, queue_pop(&injector->waiting), 0);
    injector->waiting = *entries;
    *entries = (struct queue){0};
}

static void ping(struct ei_injector *injector)
{
    injector->pings++;
    ei_devices_ping(injector->devices);
}

static void replace_keysym(struct ei_injector *injector)
{
    struct input_event keys[KEYSYM_KEYS_MAX];
    if (injector->setup.layout)
        keysyms_set_layout(ei_devices_keysyms(injector->devices), *injector->setup.layout);
    int count = keysyms_translate(ei_devices_keysyms(injector->devices), &injector->chord,
                                  &first_of(&injector->waiting)->event, keys);
    free(queue_pop(&injector->waiting));
    struct queue entries = {0};
    for (int i = 0; i < count; i++)
        add_entry(&entries, &keys[i]);
    put_back(injector, &entries);
}

static void send_first(struct ei_injector *injector, struct ei_device *device)
{
    const struct entry *entry = first_of(&injector->waiting);
    struct input_event event = entry->event;
    if (event.kind == INPUT_POINTER_TO || event.kind == INPUT_TOUCH) {
        event.x /= max_int(entry->monitor.area.width, 1);
        event.y /= max_int(entry->monitor.area.height, 1);
    }
    ei_devices_send(injector->devices, device, &event, &entry->monitor);
    keysyms_follow(ei_devices_keysyms(injector->devices), &event);
    injector->device = device;
    queue_push(&injector->unanswered, queue_pop(&injector->waiting), 0);
    ping(injector);
}

// Time counts only once the compositor has answered, since one that hangs loses nothing.
static bool has_waited_for_device(struct ei_injector *injector)
{
    if (!injector->missing_since && injector->pings == 0) {
        injector->missing_since = clock_now();
        injector->spare_pings++;
        ping(injector);
    }
    if (injector->pings > 0)
        return false;
    timer_start(&injector->poll, DEVICE_POLL);
    return clock_now() - injector->missing_since > DEVICE_PATIENCE;
}

static bool give_up_first(struct ei_injector *injector)
{
    const struct input_event *event = &first_of(&injector->waiting)->event;
    if (!(injector->missing_kinds & 1U << event->kind) && !has_waited_for_device(injector))
        return false;
    injector->missing_kinds |= 1U << event->kind;
    struct ei_device **holder = holder_of(injector, event);
    if (event->kind == INPUT_KEYSYM && !event->pressed) {
        replace_keysym(injector);
    } else if (holder && *holder && !event->pressed) {
        *holder = NULL;
        queue_push(&injector->owed, queue_pop(&injector->waiting), 0);
    } else {
        free(queue_pop(&injector->waiting));
    }
    return true;
}

// Returns false if it has to wait.
static bool handle_first(struct ei_injector *injector)
{
    const struct input_event *event = &first_of(&injector->waiting)->event;
    struct injector *fallback = injector->setup.fallback;
    bool is_idle = injector->unanswered.count == 0;
    if (injector->state == STATE_WITHOUT_LIBEI ||
        injector->setup.fallback_kinds & 1U << event->kind) {
        if (!is_idle)
            return false;
        if (injector->devices)
            keysyms_follow(ei_devices_keysyms(injector->devices), event);
        if (fallback->type->kinds & ~fallback->lacks & 1U << event->kind)
            fallback->type->send(fallback, event);
        free(queue_pop(&injector->waiting));
        return true;
    }
    if (injector->setup.is_busy(injector->setup.data)) {
        sd_event_source_set_enabled(injector->retry, SD_EVENT_ONESHOT);
        return false;
    }
    struct ei_device *device = ei_devices_find(injector->devices, event->kind);
    if ((!is_idle && device != injector->device) || injector->pings >= UNANSWERED_MAX)
        return false;
    if (!device)
        return give_up_first(injector);
    injector->missing_kinds &= ~(1U << event->kind);
    if (event->kind == INPUT_KEYSYM)
        replace_keysym(injector);
    else
        send_first(injector, device);
    return true;
}

static void send_some(void *data)
{
    struct ei_injector *injector = data;
    if (injector->state != STATE_CONNECTED && injector->state != STATE_WITHOUT_LIBEI)
        return;
    while (injector->waiting.count > 0 && handle_first(injector))
        injector->missing_since = 0;
    injector->has_warned &= injector->waiting.count > 0;
}

static int on_retry(UNUSED sd_event_source *source, void *data)
{
    send_some(data);
    return 0;
}

// A motion that still waits is merged into the next of its kind.
static bool send_event(struct injector *base, const struct input_event *event)
{
    struct ei_injector *injector = (struct ei_injector *)base;
    struct injector *fallback = injector->setup.fallback;
    if (injector->state == STATE_WITHOUT_LIBEI)
        return fallback->type->send(fallback, event);
    struct entry *entry = (struct entry *)injector->waiting.last;
    bool follows_its_kind = entry && entry->event.kind == event->kind;
    if (follows_its_kind && event->kind == INPUT_POINTER_TO) {
        entry->event = *event;
    } else if (follows_its_kind && event->kind == INPUT_POINTER_BY) {
        entry->event.x += event->x;
        entry->event.y += event->y;
    } else if (injector->waiting.count < WAITING_MAX ||
               (is_press_or_release(event) && !event->pressed)) {
        entry = add_entry(&injector->waiting, event);
    } else {
        if (!injector->has_warned)
            log_warning("the desktop does not keep up with the input: some is left out");
        injector->has_warned = true;
        return false;
    }
    entry->monitor = injector->setup.monitor(injector->setup.data);
    send_some(injector);
    return true;
}

static void on_answered(void *data)
{
    struct ei_injector *injector = data;
    injector->pings--;
    if (injector->missing_since)
        injector->missing_since = clock_now();
    if (injector->spare_pings > 0) {
        injector->spare_pings--;
        return;
    }
    if (injector->unanswered.count == 0) // it is leaving
        return;
    const struct input_event *event = &first_of(&injector->unanswered)->event;
    struct ei_device **holder = holder_of(injector, event);
    if (holder)
        *holder = event->pressed ? injector->device : NULL;
    free(queue_pop(&injector->unanswered));
}

// KWin takes a key's release from the device that follows. Mutter 48 never lets go of it, and
// neither can tell which finger is meant.
static void on_stopped(void *data, struct ei_device *device, bool is_removed)
{
    struct ei_injector *injector = data;
    if (device == injector->device) {
        put_back(injector, &injector->unanswered);
        injector->spare_pings = injector->pings;
    }
    bool keeps_keys = ei_devices_are_mutters(injector->devices);
    for (size_t i = keeps_keys ? 0 : KEY_CNT; is_removed && i < ARRAY_SIZE(injector->held); i++) {
        if (injector->held[i] == device)
            injector->state = STATE_STUCK;
    }
}

static void on_resumed(void *data)
{
    struct ei_injector *injector = data;
    put_back(injector, &injector->owed);
    injector->missing_kinds = 0;
}

static void set_state(struct ei_injector *injector, enum state state)
{
    const struct injector *fallback = injector->setup.fallback;
    unsigned theirs = fallback->type->kinds & ~fallback->lacks;
    unsigned kinds = theirs;
    if (state != STATE_WITHOUT_LIBEI)
        kinds = theirs & (injector->setup.fallback_kinds | OWN_KINDS);
    // Mutter 48 drops the parts of a notch.
    if (state == STATE_CONNECTED && !ei_devices_are_mutters(injector->devices))
        kinds |= 1 << INPUT_WHEEL_FINE;
    injector->base.lacks = ~kinds;
    injector->state = state;
}

static void disconnect(struct ei_injector *injector, enum state state)
{
    ei_devices_destroy(injector->devices);
    injector->devices = NULL;
    put_back(injector, &injector->unanswered);
    injector->device = NULL;
    injector->pings = injector->spare_pings = 0;
    injector->missing_since = 0;
    memset(injector->held, 0, sizeof injector->held);
    set_state(injector, state);
}

static void do_without_libei(struct ei_injector *injector, const char *reason)
{
    log_debug("input does not go through libei: %s", reason);
    disconnect(injector, STATE_WITHOUT_LIBEI);
    send_some(injector);
}

static void request_socket(struct ei_injector *injector);

// A disconnect is how a session's end begins, so it is left to the session to tell why: a restart
// would undo the user's "Stop sharing".
static void on_dispatched(void *data, bool is_disconnected)
{
    struct ei_injector *injector = data;
    if (is_disconnected) {
        do_without_libei(injector, "the desktop has disconnected");
    } else if (injector->state == STATE_STUCK) {
        injector->state = STATE_LEAVING;
        ping(injector);
    } else if (injector->state == STATE_LEAVING && injector->pings == 0) {
        disconnect(injector, STATE_CONNECTING);
        if (injector->setup.restart)
            injector->setup.restart(injector->setup.data);
        else
            request_socket(injector);
    } else if (injector->state == STATE_CONNECTING && ei_devices_have_seat(injector->devices)) {
        log_debug("input goes through libei");
        set_state(injector, STATE_CONNECTED);
    }
    send_some(injector);
}

static int on_socket(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    static const struct ei_devices_events events = {.answered = on_answered,
                                                    .stopped = on_stopped,
                                                    .resumed = on_resumed,
                                                    .dispatched = on_dispatched};
    struct ei_injector *injector = data;
    const char *refusal = bus_refusal(reply);
    int fd = -1;
    if (!refusal && sd_bus_message_read(reply, "h", &fd) > 0)
        injector->devices = ei_devices_create(injector->setup.loop, fd, &events, injector);
    if (!injector->devices)
        do_without_libei(injector, refusal ? refusal : "its socket is of no use");
    return 0;
}

static void request_socket(struct ei_injector *injector)
{
    CLEANUP(sd_bus_message_unrefp)
    sd_bus_message *call = injector->setup.new_request(injector->setup.data);
    injector->request = sd_bus_slot_unref(injector->request);
    if (!call || sd_bus_call_async(NULL, &injector->request, call, on_socket, injector, 0) < 0)
        do_without_libei(injector, "there is no session bus");
}

static void destroy(struct injector *base)
{
    struct ei_injector *injector = (struct ei_injector *)base;
    disconnect(injector, STATE_WITHOUT_LIBEI);
    put_back(injector, &injector->owed);
    while (injector->waiting.count > 0)
        free(queue_pop(&injector->waiting));
    injector->setup.fallback->type->destroy(injector->setup.fallback);
    sd_bus_slot_unref(injector->request);
    sd_event_source_disable_unref(injector->retry);
    timer_finish(&injector->poll);
    free(injector);
}

struct injector *ei_injector_create(const struct ei_setup *setup)
{
    static const struct injector_type type = {.kinds = ~0U, .send = send_event, .destroy = destroy};
    struct ei_injector *injector = NEW(struct ei_injector);
    injector->base.type = &type;
    injector->setup = *setup;
    timer_init(&injector->poll, setup->loop, send_some, injector);
    if (sd_event_add_post(setup->loop, &injector->retry, on_retry, injector) < 0)
        abort();
    sd_event_source_set_enabled(injector->retry, SD_EVENT_OFF);
    set_state(injector, STATE_CONNECTING);
    request_socket(injector);
    return &injector->base;
}
