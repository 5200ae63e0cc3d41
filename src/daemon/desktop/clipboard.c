// Whoever copies only names the types on offer. The text moves through a pipe when somebody asks.
#include "daemon/desktop/clipboard.h"

#include "base/limits.h"
#include "base/log.h"
#include "base/timer.h"
#include "daemon/desktop/transfer.h"

// Mutter allows one reader, and refuses the next until every copy of the last one's pipe is closed.
#define READ_AGAIN_AFTER (200 * MILLISECOND)

enum {
    READ_TRIES = 10,
    PASTES_MAX = 16
};

// The best first.
static const char *const text_types[] = {"text/plain;charset=utf-8", "UTF8_STRING", "text/plain"};

// An application's request for our text. All zero: the place is free.
struct paste {
    struct clipboard *clipboard;
    uint32_t serial;
    json_t *text;
    sd_bus_slot *call;
    struct transfer *transfer;
};

struct clipboard {
    struct remote *remote;
    const struct clipboard_events *events;
    void *data;
    sd_event *loop;
    sd_bus_slot *owner_match, *paste_match;

    json_t *offered;
    struct paste pastes[PASTES_MAX];

    // Reading what an application has copied.
    const char *type;
    int tries_left;
    struct timer delay;
    sd_bus_slot *call;
    struct transfer *transfer;

    // When an application quits, the desktop empties the clipboard and puts the same text back.
    json_t *copied;
    bool is_empty, was_empty;
};

json_t *clipboard_text(const char *bytes, size_t size)
{
    return size > CLIPBOARD_LIMIT || memchr(bytes, '\0', size) ? NULL : json_stringn(bytes, size);
}

static void stop_reading(struct clipboard *clipboard)
{
    timer_stop(&clipboard->delay);
    clipboard->call = sd_bus_slot_unref(clipboard->call);
    transfer_destroy(clipboard->transfer);
    clipboard->transfer = NULL;
}

// Takes the reference.
static void pass_on(struct clipboard *clipboard, json_t *text)
{
    stop_reading(clipboard);
    bool is_news = !(clipboard->was_empty && json_equal(text, clipboard->copied));
    json_decref(clipboard->copied);
    clipboard->copied = text;
    if (is_news)
        clipboard->events->copied(clipboard->data, text);
}

static void give_up_reading(struct clipboard *clipboard, const char *cause)
{
    log_warning("what was copied on the desktop is not passed on: %s", cause);
    pass_on(clipboard, json_string(""));
}

static void on_received(void *data, const char *failure, const char *bytes, size_t size)
{
    struct clipboard *clipboard = data;
    if (size > 0 && bytes[size - 1] == '\0') // as some X11 programs send it
        size--;
    json_t *text = failure ? NULL : clipboard_text(bytes, size);
    if (text)
        pass_on(clipboard, text);
    else
        give_up_reading(clipboard, failure ? failure : "it is not text in UTF-8");
}

static int on_readable(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct clipboard *clipboard = data;
    const sd_bus_error *refusal = sd_bus_message_get_error(reply);
    int fd = -1;
    clipboard->call = sd_bus_slot_unref(clipboard->call);
    if (!refusal && sd_bus_message_read(reply, "h", &fd) > 0)
        clipboard->transfer = transfer_receive(clipboard->loop, fd, on_received, clipboard);
    if (refusal && --clipboard->tries_left > 0)
        timer_start(&clipboard->delay, READ_AGAIN_AFTER);
    else if (!clipboard->transfer)
        give_up_reading(clipboard, refusal ? refusal->name : "the desktop gave no pipe");
    return 0;
}

static void start_reading(void *data)
{
    struct clipboard *clipboard = data;
    remote_call_clipboard(clipboard->remote, &clipboard->call, "SelectionRead", on_readable,
                          clipboard, "s", clipboard->type);
}

static bool find_option(const struct remote *remote, sd_bus_message *signal, const char *key,
                        const char *type)
{
    return remote_rewind(remote, signal) && bus_find_key(signal, key, type);
}

static const char *types_key(const struct remote *remote)
{
    return remote->is_portal ? "mime_types" : "mime-types";
}

// Mutter wraps the list in a struct, and GNOME's portal passes that on.
static bool find_types(const struct remote *remote, sd_bus_message *signal)
{
    bool found = find_option(remote, signal, types_key(remote), "as") ||
                 (find_option(remote, signal, types_key(remote), "(as)") &&
                  sd_bus_message_enter_container(signal, 'r', "as") > 0);
    return found && sd_bus_message_enter_container(signal, 'a', "s") > 0;
}

// Reads on through a list of types. NULL if none is text.
static const char *choose_type(sd_bus_message *list)
{
    size_t best = ARRAY_SIZE(text_types);
    for (const char *type; sd_bus_message_read(list, "s", &type) > 0;)
        for (size_t rank = 0; rank < best; rank++)
            if (strcmp(type, text_types[rank]) == 0)
                best = rank;
    return best < ARRAY_SIZE(text_types) ? text_types[best] : NULL;
}

static int on_owner_changed(sd_bus_message *signal, void *data, UNUSED sd_bus_error *error)
{
    struct clipboard *clipboard = data;
    const struct remote *remote = clipboard->remote;
    int is_ours = false;
    if (find_option(remote, signal, remote->is_portal ? "session_is_owner" : "session-is-owner",
                    "b"))
        sd_bus_message_read(signal, "b", &is_ours);
    clipboard->was_empty = clipboard->is_empty;
    clipboard->is_empty = !find_types(remote, signal);
    clipboard->type = clipboard->is_empty ? NULL : choose_type(signal);
    clipboard->tries_left = READ_TRIES;
    stop_reading(clipboard);
    if (is_ours || clipboard->is_empty || !clipboard->events->is_watched(clipboard->data))
        return 0;
    if (clipboard->type)
        start_reading(clipboard);
    else
        pass_on(clipboard, json_string(""));
    return 0;
}

static void report_paste(struct clipboard *clipboard, uint32_t serial, bool success)
{
    remote_call_clipboard(clipboard->remote, NULL, "SelectionWriteDone", NULL, NULL, "ub", serial,
                          success);
}

static void end_paste(struct paste *paste, bool success)
{
    transfer_destroy(paste->transfer);
    sd_bus_slot_unref(paste->call);
    json_decref(paste->text);
    report_paste(paste->clipboard, paste->serial, success);
    *paste = (struct paste){0};
}

static void on_sent(void *data, const char *failure, UNUSED const char *bytes, UNUSED size_t size)
{
    if (failure)
        log_info("an application did not take all of the clipboard's text: %s", failure);
    end_paste(data, !failure);
}

static int on_writable(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct paste *paste = data;
    int fd = -1;
    if (!sd_bus_message_get_error(reply) && sd_bus_message_read(reply, "h", &fd) > 0)
        paste->transfer = transfer_send(paste->clipboard->loop, fd, json_string_value(paste->text),
                                        json_string_length(paste->text), on_sent, paste);
    if (!paste->transfer)
        end_paste(paste, false);
    return 0;
}

// The oldest makes way if need be: applications that hang must not keep the others from pasting.
static struct paste *make_room(struct clipboard *clipboard)
{
    struct paste *oldest = clipboard->pastes;
    for (struct paste *paste = oldest; paste < clipboard->pastes + PASTES_MAX; paste++) {
        if (!paste->text)
            return paste;
        if (paste->serial < oldest->serial)
            oldest = paste;
    }
    end_paste(oldest, false);
    return oldest;
}

static int on_paste(sd_bus_message *signal, void *data, UNUSED sd_bus_error *error)
{
    struct clipboard *clipboard = data;
    uint32_t serial = 0;
    if (!remote_rewind(clipboard->remote, signal) ||
        sd_bus_message_read(signal, "su", NULL, &serial) <= 0)
        return 0;
    if (!clipboard->offered) {
        report_paste(clipboard, serial, false);
        return 0;
    }
    struct paste *paste = make_room(clipboard);
    *paste = (struct paste){clipboard, serial, .text = json_incref(clipboard->offered)};
    if (remote_call_clipboard(clipboard->remote, &paste->call, "SelectionWrite", on_writable, paste,
                              "u", serial) < 0)
        end_paste(paste, false);
    return 0;
}

// Through the queue, so that keys which follow cannot overtake it.
void clipboard_offer(struct clipboard *clipboard, json_t *text)
{
    stop_reading(clipboard);
    json_decref(clipboard->offered);
    clipboard->offered = json_incref(text);
    sd_bus_message *call = remote_new_call(clipboard->remote, REMOTE_CLIPBOARD, "SetSelection");
    remote_queue(clipboard->remote, CALL_ORDINARY, call, "a{sv}", 1, types_key(clipboard->remote),
                 "as", 3, text_types[0], text_types[1], text_types[2]);
}

struct clipboard *clipboard_create(struct remote *remote, const struct clipboard_events *events,
                                   void *data)
{
    struct clipboard *clipboard = NEW(struct clipboard);
    *clipboard = (struct clipboard){
        .remote = remote, .events = events, .data = data, .loop = sd_bus_get_event(remote->bus)};
    timer_init(&clipboard->delay, clipboard->loop, start_reading, clipboard);
    remote_match_clipboard(remote, &clipboard->owner_match, "SelectionOwnerChanged",
                           on_owner_changed, clipboard);
    remote_match_clipboard(remote, &clipboard->paste_match, "SelectionTransfer", on_paste,
                           clipboard);
    return clipboard;
}

void clipboard_destroy(struct clipboard *clipboard)
{
    if (!clipboard)
        return;
    for (int index = 0; index < PASTES_MAX; index++)
        if (clipboard->pastes[index].text)
            end_paste(&clipboard->pastes[index], false);
    stop_reading(clipboard);
    timer_finish(&clipboard->delay);
    sd_bus_slot_unref(clipboard->owner_match);
    sd_bus_slot_unref(clipboard->paste_match);
    json_decref(clipboard->offered);
    json_decref(clipboard->copied);
    free(clipboard);
}
