#include "daemon/desktop/x11/selection.h"

#include <string.h>

#include <xcb/xfixes.h>

#include "base/clock.h"
#include "base/limits.h"
#include "capture/x11/server.h"
#include "daemon/desktop/x11/messages.h"

// For the owner's answer, and for each increment.
#define PATIENCE (5 * SECOND)
#define READ_MAX (CLIPBOARD_IMAGE_LIMIT + 1)

enum {
    INCREMENT = 128 << 10, // fits a request on any server
    PASTES_MAX = 16,
    OFFERED_TYPES_MAX = 8,
    READ_TYPES_MAX = 256,
    TYPE_NAME_MAX = 128,
};

// What we have put on the clipboard. Pastes that have begun keep it.
struct offer {
    int references;
    struct x11_message *message;
    const char *bytes;
    size_t size;
    xcb_atom_t targets[OFFERED_TYPES_MAX + 2]; // TARGETS, TIMESTAMP, and its types
    int target_count;
};

// A program that takes the offer in increments. All zero: the place is free.
struct paste {
    struct offer *offer;
    xcb_window_t window;
    xcb_atom_t property, type;
    size_t sent;
    int64_t last_active;
};

// Our request to another owner.
struct reading {
    // Each has its own, so that the late answer to an earlier one goes nowhere. 0: there is none.
    xcb_window_t window;
    xcb_atom_t target;
    uint32_t serial;
    bool is_incremental;
    int64_t deadline;
    char *bytes;
    size_t size;
};

struct x11_selection {
    struct x11_worker *worker;
    xcb_connection_t *connection;
    xcb_window_t root, window;
    xcb_atom_t clipboard, targets, timestamp, incr;
    int owner_event;
    xcb_timestamp_t owned_since;

    struct offer *offer; // the last
    struct paste pastes[PASTES_MAX];
    struct reading reading;
};

static xcb_window_t create_window(struct x11_selection *selection)
{
    xcb_window_t window = xcb_generate_id(selection->connection);
    xcb_create_window(selection->connection, 0, window, selection->root, 0, 0, 1, 1, 0,
                      XCB_WINDOW_CLASS_INPUT_ONLY, XCB_COPY_FROM_PARENT, XCB_CW_EVENT_MASK,
                      &(uint32_t){XCB_EVENT_MASK_PROPERTY_CHANGE});
    return window;
}

static void report(struct x11_selection *selection, enum agent_message type, uint32_t serial,
                   const void *body, size_t size)
{
    struct x11_message *message = x11_message_create(type, body, size);
    message->serial = serial;
    x11_worker_report(selection->worker, message);
}

static uint32_t last_offer(const struct x11_selection *selection)
{
    return selection->offer ? selection->offer->message->serial : 0;
}

// Reading what another program has copied.

static void stop_reading(struct x11_selection *selection)
{
    if (selection->reading.window)
        xcb_destroy_window(selection->connection, selection->reading.window);
    free(selection->reading.bytes);
    selection->reading = (struct reading){0};
}

static void start_reading(struct x11_selection *selection, xcb_atom_t target, uint32_t serial)
{
    stop_reading(selection);
    selection->reading = (struct reading){.window = create_window(selection),
                                          .target = target,
                                          .serial = serial,
                                          .deadline = clock_now() + PATIENCE};
    xcb_convert_selection(selection->connection, selection->reading.window, selection->clipboard,
                          target, selection->clipboard, XCB_CURRENT_TIME);
}

static void report_types(struct x11_selection *selection, const xcb_atom_t *atoms, size_t count)
{
    char names[READ_TYPES_MAX * TYPE_NAME_MAX];
    size_t size = 0;
    for (size_t i = 0; i < count && i < READ_TYPES_MAX; i++) {
        x11_atom_name(selection->connection, atoms[i], names + size, TYPE_NAME_MAX);
        size += names[size] ? strlen(names + size) + 1 : 0;
    }
    report(selection, AGENT_TYPES, last_offer(selection), names, size);
}

static void end_reading(struct x11_selection *selection, const char *failure)
{
    const struct reading *reading = &selection->reading;
    if (reading->target == selection->targets)
        report_types(selection, (const xcb_atom_t *)reading->bytes,
                     reading->size / sizeof(xcb_atom_t));
    else if (failure)
        report(selection, AGENT_READ_FAILED, reading->serial, failure, strlen(failure));
    else
        report(selection, AGENT_READ_DONE, reading->serial, reading->bytes, reading->size);
    stop_reading(selection);
}

// What is over the limit is left out, but has to be taken: many owners serve one reader at a time.
static void append(struct reading *reading, const void *bytes, size_t size)
{
    size = size < READ_MAX - reading->size ? size : READ_MAX - reading->size;
    if (!size)
        return;
    reading->bytes = or_abort(realloc(reading->bytes, reading->size + size));
    memcpy(reading->bytes + reading->size, bytes, size);
    reading->size += size;
}

// Deleting the property asks for the next increment.
static void take_property(struct x11_selection *selection)
{
    struct reading *reading = &selection->reading;
    AUTO_FREE xcb_get_property_reply_t *reply = xcb_get_property_reply(
        selection->connection,
        xcb_get_property(selection->connection, true, reading->window, selection->clipboard,
                         XCB_GET_PROPERTY_TYPE_ANY, 0, READ_MAX / 4 + 1),
        NULL);
    if (!reply || !reply->type) {
        if (!reading->is_incremental)
            end_reading(selection, "its program does not hand it over");
        return;
    }
    reading->deadline = clock_now() + PATIENCE;
    if (reply->type == selection->incr && !reading->is_incremental) {
        reading->is_incremental = true;
        return;
    }
    size_t size = xcb_get_property_value_length(reply);
    append(reading, xcb_get_property_value(reply), size);
    if (!reading->is_incremental || size == 0 || reply->bytes_after)
        end_reading(selection, NULL);
}

void x11_selection_read(struct x11_selection *selection, const char *type, uint32_t serial)
{
    // With a newer owner's types on their way, this request is out of date.
    if (selection->reading.target != selection->targets)
        start_reading(selection, x11_atom(selection->connection, type), serial);
}

int64_t x11_selection_deadline(const struct x11_selection *selection)
{
    return selection && selection->reading.window ? selection->reading.deadline : NEVER;
}

void x11_selection_time_out(struct x11_selection *selection)
{
    end_reading(selection, "its program does not answer");
}

static void on_new_owner(struct x11_selection *selection, xcb_window_t owner, xcb_timestamp_t time)
{
    stop_reading(selection);
    if (owner == selection->window)
        selection->owned_since = time;
    else if (owner)
        start_reading(selection, selection->targets, 0);
    else
        report(selection, AGENT_NO_OWNER, last_offer(selection), NULL, 0);
}

// Serving what a viewer has copied.

static void offer_unref(struct offer *offer)
{
    if (!offer || --offer->references > 0)
        return;
    free(offer->message);
    free(offer);
}

void x11_selection_offer(struct x11_selection *selection, struct x11_message *message)
{
    struct offer *offer = NEW(struct offer);
    *offer = (struct offer){.references = 1,
                            .message = message,
                            .targets = {selection->targets, selection->timestamp},
                            .target_count = 2};
    const char *type = message->body;
    for (; *type; type += strlen(type) + 1) {
        if (offer->target_count < (int)ARRAY_SIZE(offer->targets))
            offer->targets[offer->target_count++] = x11_atom(selection->connection, type);
    }
    offer->bytes = type + 1;
    offer->size = message->body + message->size - offer->bytes;
    stop_reading(selection);
    offer_unref(selection->offer);
    selection->offer = offer;
    xcb_set_selection_owner(selection->connection, selection->window, selection->clipboard,
                            XCB_CURRENT_TIME);
}

static void end_paste(struct paste *paste)
{
    offer_unref(paste->offer);
    *paste = (struct paste){0};
}

static struct paste *find_paste(struct x11_selection *selection, xcb_window_t window,
                                xcb_atom_t property)
{
    for (struct paste *paste = selection->pastes; paste < selection->pastes + PASTES_MAX; paste++) {
        if (paste->offer && paste->window == window && paste->property == property)
            return paste;
    }
    return NULL;
}

// The one that has been idle longest makes way, so programs that hang keep nobody from pasting.
static void start_paste(struct x11_selection *selection, xcb_window_t window, xcb_atom_t property,
                        xcb_atom_t type)
{
    struct paste *paste = selection->pastes;
    for (struct paste *other = paste; other < selection->pastes + PASTES_MAX; other++)
        paste = other->last_active < paste->last_active ? other : paste;
    end_paste(paste);
    *paste = (struct paste){selection->offer, window, property, type, .last_active = clock_now()};
    selection->offer->references++;
    // The root window has the mask for the monitors.
    xcb_change_window_attributes(
        selection->connection, window, XCB_CW_EVENT_MASK,
        &(uint32_t){XCB_EVENT_MASK_PROPERTY_CHANGE |
                    (window == selection->root ? XCB_EVENT_MASK_STRUCTURE_NOTIFY : 0)});
    xcb_change_property(selection->connection, XCB_PROP_MODE_REPLACE, window, property,
                        selection->incr, 32, 1, &(uint32_t){selection->offer->size});
}

// An empty increment is the last.
static void continue_paste(struct x11_selection *selection, struct paste *paste)
{
    size_t left = paste->offer->size - paste->sent, size = left < INCREMENT ? left : INCREMENT;
    xcb_change_property(selection->connection, XCB_PROP_MODE_REPLACE, paste->window,
                        paste->property, paste->type, 8, size, paste->offer->bytes + paste->sent);
    paste->sent += size;
    paste->last_active = clock_now();
    if (size == 0)
        end_paste(paste);
}

static bool convert(struct x11_selection *selection, xcb_window_t window, xcb_atom_t property,
                    xcb_atom_t target)
{
    xcb_connection_t *connection = selection->connection;
    const struct offer *offer = selection->offer;
    bool is_offered = false;
    for (int i = 0; offer && i < offer->target_count; i++)
        is_offered |= offer->targets[i] == target;
    if (!is_offered)
        return false;
    // A program that was killed halfway leaves its window's number to the next.
    struct paste *earlier_paste = find_paste(selection, window, property);
    if (earlier_paste)
        end_paste(earlier_paste);
    if (target == selection->targets)
        xcb_change_property(connection, XCB_PROP_MODE_REPLACE, window, property, XCB_ATOM_ATOM, 32,
                            offer->target_count, offer->targets);
    else if (target == selection->timestamp)
        xcb_change_property(connection, XCB_PROP_MODE_REPLACE, window, property, XCB_ATOM_INTEGER,
                            32, 1, &selection->owned_since);
    else if (offer->size <= INCREMENT)
        xcb_change_property(connection, XCB_PROP_MODE_REPLACE, window, property, target, 8,
                            offer->size, offer->bytes);
    else
        start_paste(selection, window, property, target);
    return true;
}

static void on_request(struct x11_selection *selection,
                       const xcb_selection_request_event_t *request)
{
    xcb_atom_t property = request->property ? request->property : request->target;
    bool is_done = convert(selection, request->requestor, property, request->target);
    union {
        char bytes[32]; // as every event is long
        xcb_selection_notify_event_t event;
    } answer = {0};
    answer.event = (xcb_selection_notify_event_t){.response_type = XCB_SELECTION_NOTIFY,
                                                  .time = request->time,
                                                  .requestor = request->requestor,
                                                  .selection = request->selection,
                                                  .target = request->target,
                                                  .property = is_done ? property : XCB_ATOM_NONE};
    xcb_send_event(selection->connection, false, request->requestor, 0, answer.bytes);
}

static void on_property(struct x11_selection *selection, const xcb_property_notify_event_t *event)
{
    struct paste *paste = find_paste(selection, event->window, event->atom);
    if (paste && event->state == XCB_PROPERTY_DELETE)
        continue_paste(selection, paste);
    else if (event->window == selection->reading.window && selection->reading.is_incremental &&
             event->state == XCB_PROPERTY_NEW_VALUE)
        take_property(selection);
}

void x11_selection_take_event(struct x11_selection *selection, const xcb_generic_event_t *event)
{
    int type = x11_event_type(event);
    const xcb_xfixes_selection_notify_event_t *change = (const void *)event;
    const xcb_selection_notify_event_t *answer = (const void *)event;
    if (type == selection->owner_event)
        on_new_owner(selection, change->owner, change->selection_timestamp);
    else if (type == XCB_SELECTION_REQUEST)
        on_request(selection, (const void *)event);
    else if (type == XCB_PROPERTY_NOTIFY)
        on_property(selection, (const void *)event);
    else if (type == XCB_SELECTION_NOTIFY && selection->reading.window &&
             answer->requestor == selection->reading.window)
        take_property(selection);
}

struct x11_selection *x11_selection_create(struct x11_worker *worker, xcb_connection_t *connection,
                                           xcb_window_t root)
{
    const xcb_query_extension_reply_t *fixes = xcb_get_extension_data(connection, &xcb_xfixes_id);
    struct x11_selection *selection = NEW(struct x11_selection);
    *selection = (struct x11_selection){
        .worker = worker,
        .connection = connection,
        .root = root,
        .clipboard = x11_atom(connection, "CLIPBOARD"),
        .targets = x11_atom(connection, "TARGETS"),
        .timestamp = x11_atom(connection, "TIMESTAMP"),
        .incr = x11_atom(connection, "INCR"),
        .owner_event = fixes ? fixes->first_event + XCB_XFIXES_SELECTION_NOTIFY : -1,
    };
    selection->window = create_window(selection);
    xcb_xfixes_select_selection_input(connection, selection->window, selection->clipboard,
                                      XCB_XFIXES_SELECTION_EVENT_MASK_SET_SELECTION_OWNER |
                                          XCB_XFIXES_SELECTION_EVENT_MASK_SELECTION_WINDOW_DESTROY |
                                          XCB_XFIXES_SELECTION_EVENT_MASK_SELECTION_CLIENT_CLOSE);
    AUTO_FREE xcb_get_selection_owner_reply_t *reply = xcb_get_selection_owner_reply(
        connection, xcb_get_selection_owner(connection, selection->clipboard), NULL);
    on_new_owner(selection, reply ? reply->owner : XCB_NONE, 0);
    return selection;
}

void x11_selection_destroy(struct x11_selection *selection)
{
    if (!selection)
        return;
    stop_reading(selection);
    for (int i = 0; i < PASTES_MAX; i++)
        end_paste(&selection->pastes[i]);
    offer_unref(selection->offer);
    free(selection);
}
