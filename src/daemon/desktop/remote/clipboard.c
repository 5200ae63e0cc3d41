#include "daemon/desktop/remote/clipboard.h"

#include "base/text.h"
#include "base/timer.h"

// Mutter allows one reader, and refuses the next until every copy of the last one's pipe is closed.
#define READ_AGAIN_AFTER (200 * MILLISECOND)

enum {
    READ_TRIES = 10,
    TYPES_MAX = 256,
    REQUESTS_MAX = 16
};

// An application's request, while the desktop is asked for its pipe.
struct request {
    struct dbus_clipboard *clipboard;
    uint32_t serial;
    char type[256];
    sd_bus_slot *call; // NULL: the place is free
};

struct dbus_clipboard {
    struct clipboard_backend base;
    struct remote *remote;
    sd_bus_slot *owner_match, *paste_match;

    struct request requests[REQUESTS_MAX];
    unsigned request_count;

    const char *type;
    int tries_left;
    struct timer delay;
    sd_bus_slot *read_call;
};

static int on_readable(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct dbus_clipboard *clipboard = data;
    const sd_bus_error *refusal = sd_bus_message_get_error(reply);
    int fd = -1;
    clipboard->read_call = sd_bus_slot_unref(clipboard->read_call);
    if (!refusal) {
        sd_bus_message_read(reply, "h", &fd);
        clipboard_receive_from(&clipboard->base, fd);
    } else if (--clipboard->tries_left > 0) {
        timer_start(&clipboard->delay, READ_AGAIN_AFTER);
    } else {
        clipboard_received(&clipboard->base, refusal->name, NULL, 0);
    }
    return 0;
}

static void try_reading(void *data)
{
    struct dbus_clipboard *clipboard = data;
    remote_call_clipboard(clipboard->remote, &clipboard->read_call, "SelectionRead", on_readable,
                          clipboard, "s", clipboard->type);
}

static void start_reading(struct clipboard_backend *base, const char *type)
{
    struct dbus_clipboard *clipboard = (struct dbus_clipboard *)base;
    clipboard->type = type;
    clipboard->tries_left = READ_TRIES;
    try_reading(clipboard);
}

static void cancel_read(struct clipboard_backend *base)
{
    struct dbus_clipboard *clipboard = (struct dbus_clipboard *)base;
    timer_stop(&clipboard->delay);
    clipboard->read_call = sd_bus_slot_unref(clipboard->read_call);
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

static int on_owner_changed(sd_bus_message *signal, void *data, UNUSED sd_bus_error *error)
{
    struct dbus_clipboard *clipboard = data;
    const struct remote *remote = clipboard->remote;
    const char *types[TYPES_MAX + 1] = {0};
    int is_ours = false, count = 0;
    if (find_option(remote, signal, remote->is_portal ? "session_is_owner" : "session-is-owner",
                    "b"))
        sd_bus_message_read(signal, "b", &is_ours);
    bool has_types = find_types(remote, signal);
    while (has_types && count < TYPES_MAX && sd_bus_message_read(signal, "s", &types[count]) > 0)
        count++;
    clipboard_changed(&clipboard->base, has_types ? types : NULL, is_ours);
    return 0;
}

static void report_sent(struct clipboard_backend *base, uint32_t serial, bool success)
{
    remote_call_clipboard(((struct dbus_clipboard *)base)->remote, NULL, "SelectionWriteDone", NULL,
                          NULL, "ub", serial, success);
}

static void refuse(struct request *request)
{
    if (request->call)
        report_sent(&request->clipboard->base, request->serial, false);
    request->call = sd_bus_slot_unref(request->call);
}

static int on_writable(sd_bus_message *reply, void *data, UNUSED sd_bus_error *error)
{
    struct request *request = data;
    int fd = -1;
    request->call = sd_bus_slot_unref(request->call);
    if (!sd_bus_message_get_error(reply))
        sd_bus_message_read(reply, "h", &fd);
    clipboard_send_to(&request->clipboard->base, request->type, fd, request->serial);
    return 0;
}

static int on_paste(sd_bus_message *signal, void *data, UNUSED sd_bus_error *error)
{
    struct dbus_clipboard *clipboard = data;
    const char *type = NULL;
    uint32_t serial = 0;
    if (!remote_rewind(clipboard->remote, signal) ||
        sd_bus_message_read(signal, "su", &type, &serial) <= 0)
        return 0;
    struct request *request = &clipboard->requests[clipboard->request_count++ % REQUESTS_MAX];
    refuse(request);
    *request = (struct request){clipboard, serial};
    TEXT_COPY(request->type, type);
    if (remote_call_clipboard(clipboard->remote, &request->call, "SelectionWrite", on_writable,
                              request, "u", serial) < 0)
        report_sent(&clipboard->base, serial, false);
    return 0;
}

// Through the queue, so that keys which follow cannot overtake it.
static void offer(struct clipboard_backend *base, const char *const *types)
{
    struct remote *remote = ((struct dbus_clipboard *)base)->remote;
    sd_bus_message *call = remote_new_call(remote, REMOTE_CLIPBOARD, "SetSelection");
    if (!types) {
        remote_queue(remote, CALL_ORDINARY, call, "a{sv}", 0);
        return;
    }
    // After a failure the message takes nothing more, which remote_queue finds.
    sd_bus_message_open_container(call, 'a', "{sv}");
    sd_bus_message_open_container(call, 'e', "sv");
    sd_bus_message_append(call, "s", types_key(remote));
    sd_bus_message_open_container(call, 'v', "as");
    sd_bus_message_append_strv(call, (char **)types);
    for (int depth = 0; depth < 3; depth++)
        sd_bus_message_close_container(call);
    remote_queue(remote, CALL_ORDINARY, call, "");
}

static void destroy(struct clipboard_backend *base)
{
    struct dbus_clipboard *clipboard = (struct dbus_clipboard *)base;
    for (int index = 0; index < REQUESTS_MAX; index++)
        refuse(&clipboard->requests[index]);
    cancel_read(base);
    timer_finish(&clipboard->delay);
    sd_bus_slot_unref(clipboard->owner_match);
    sd_bus_slot_unref(clipboard->paste_match);
    free(clipboard);
}

struct clipboard_backend *dbus_clipboard_create(struct remote *remote)
{
    static const struct clipboard_type type = {.offer = offer,
                                               .read = start_reading,
                                               .cancel_read = cancel_read,
                                               .sent = report_sent,
                                               .destroy = destroy,
                                               .can_lend = true};
    struct dbus_clipboard *clipboard = NEW(struct dbus_clipboard);
    *clipboard = (struct dbus_clipboard){.base.type = &type, .remote = remote};
    timer_init(&clipboard->delay, sd_bus_get_event(remote->bus), try_reading, clipboard);
    remote_match_clipboard(remote, &clipboard->owner_match, "SelectionOwnerChanged",
                           on_owner_changed, clipboard);
    remote_match_clipboard(remote, &clipboard->paste_match, "SelectionTransfer", on_paste,
                           clipboard);
    return &clipboard->base;
}
