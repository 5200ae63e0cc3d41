#include "daemon/desktop/remote/remote.h"

#include <stdarg.h>

#include "base/clock.h"
#include "base/log.h"

#define DRAIN_LIMIT (500 * MILLISECOND)

enum {
    WAITING_MAX = 8192,
    // How many calls may be unanswered. The portal handles each on a thread of its own, so two
    // could change places.
    MUTTER_WINDOW = 32,
    PORTAL_WINDOW = 1
};

struct queued_call {
    struct queue_item item;
    sd_bus_message *message;
    enum call_kind kind;
};

static struct bus_object object_for(const struct remote *remote, enum remote_part part)
{
    if (!remote->is_portal)
        return (struct bus_object){MUTTER_REMOTE_DESKTOP, remote->session,
                                   MUTTER_REMOTE_DESKTOP ".Session"};
    return (struct bus_object){PORTAL_NAME, PORTAL_PATH,
                               part == REMOTE_INPUT ? PORTAL_REMOTE_DESKTOP : PORTAL_CLIPBOARD};
}

sd_bus_message *remote_new_call(const struct remote *remote, enum remote_part part,
                                const char *method)
{
    struct bus_object object = object_for(remote, part);
    sd_bus_message *call = NULL;
    int result = bus_new_call(remote->bus, &call, &object, method);
    if (result >= 0 && remote->is_portal)
        result = sd_bus_message_append(call, "o", remote->session);
    return result < 0 ? sd_bus_message_unref(call) : call;
}

static void free_call(struct queued_call *call)
{
    sd_bus_message_unref(call->message);
    free(call);
}

static void send_some(struct remote *remote);

static int on_queued_reply(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct remote *remote = data;
    const sd_bus_error *refusal = sd_bus_message_get_error(reply);
    if (refusal) // not its message, which may name the key
        log_debug("the desktop refused input: %s", refusal->name);
    remote->unanswered--;
    send_some(remote);
    return 0;
}

static void send_some(struct remote *remote)
{
    int window = remote->is_portal ? PORTAL_WINDOW : MUTTER_WINDOW;
    while (!remote->pause && remote->waiting.count > 0 && remote->unanswered < window) {
        struct queued_call *call = queue_pop(&remote->waiting);
        remote->unanswered +=
            sd_bus_call_async(NULL, NULL, call->message, on_queued_reply, remote, 0) >= 0;
        free_call(call);
    }
    remote->has_warned &= remote->waiting.count > 0;
}

bool remote_queue(struct remote *remote, enum call_kind kind, sd_bus_message *call,
                  const char *types, ...)
{
    va_list arguments;
    va_start(arguments, types);
    int result = sd_bus_message_appendv(call, types, arguments);
    va_end(arguments);
    bool is_full = kind != CALL_ESSENTIAL && remote->waiting.count >= WAITING_MAX;
    if (is_full && !remote->has_warned)
        log_warning("the desktop does not keep up with the input: some is left out");
    remote->has_warned |= is_full;
    if (result < 0 || is_full) {
        sd_bus_message_unref(call);
        return false;
    }
    struct queued_call *queued = NEW(struct queued_call);
    *queued = (struct queued_call){.message = call, .kind = kind};
    queue_push(&remote->waiting, &queued->item, 0);
    send_some(remote);
    return true;
}

static int on_pause_over(UNUSED sd_event_source *source, UNUSED uint64_t time, void *data)
{
    struct remote *remote = data;
    remote->pause = sd_event_source_unref(remote->pause);
    send_some(remote);
    return 0;
}

void remote_pause(struct remote *remote, int64_t delay)
{
    if (!remote->pause)
        sd_event_add_time_relative(sd_bus_get_event(remote->bus), &remote->pause, CLOCK_MONOTONIC,
                                   delay / MICROSECOND, 1, on_pause_over, remote);
}

bool remote_revoke(struct remote *remote)
{
    const struct queued_call *last = (struct queued_call *)remote->waiting.last;
    if (!last || last->kind != CALL_REVOCABLE)
        return false;
    free_call(queue_pop_last(&remote->waiting));
    return true;
}

bool remote_is_busy(const struct remote *remote)
{
    return remote->waiting.count > 0 || remote->unanswered > 0;
}

bool remote_is_draining(struct remote *remote)
{
    if (!remote->drain_until)
        remote->drain_until = clock_now() + DRAIN_LIMIT;
    return remote->unanswered > 0 && clock_now() < remote->drain_until;
}

void remote_finish(struct remote *remote)
{
    while (remote->waiting.count > 0)
        free_call(queue_pop(&remote->waiting));
    sd_event_source_disable_unref(remote->pause);
    *remote = (struct remote){0};
}

int remote_call_clipboard(const struct remote *remote, sd_bus_slot **slot, const char *method,
                          sd_bus_message_handler_t on_reply, void *data, const char *types, ...)
{
    CLEANUP(sd_bus_message_unrefp)
    sd_bus_message *call = remote_new_call(remote, REMOTE_CLIPBOARD, method);
    va_list arguments;
    va_start(arguments, types);
    int result = sd_bus_message_appendv(call, types, arguments);
    va_end(arguments);
    return result < 0 ? result : sd_bus_call_async(remote->bus, slot, call, on_reply, data, 0);
}

int remote_match_clipboard(const struct remote *remote, sd_bus_slot **slot, const char *signal,
                           sd_bus_message_handler_t on_signal, void *data)
{
    struct bus_object object = object_for(remote, REMOTE_CLIPBOARD);
    return sd_bus_match_signal_async(remote->bus, slot, object.name, object.path, object.interface,
                                     signal, on_signal, NULL, data);
}

bool remote_rewind(const struct remote *remote, sd_bus_message *signal)
{
    return sd_bus_message_rewind(signal, true) >= 0 &&
           (!remote->is_portal || sd_bus_message_skip(signal, "o") >= 0);
}
