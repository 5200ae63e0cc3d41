// Whoever copies only names the types on offer. The bytes move when somebody asks.
#include "daemon/desktop/clipboard.h"

#include <string.h>

#include "base/log.h"
#include "daemon/desktop/transfer.h"

enum {
    PASTES_MAX = 16
};

// The best first. Text comes before an image, as spreadsheets offer a picture of their cells too.
static const char *const *const types_of[] = {
    [CLIP_TEXT] =
        (const char *const[]){"text/plain;charset=utf-8", "UTF8_STRING", "text/plain", NULL},
    [CLIP_IMAGE] = (const char *const[]){"image/png", NULL},
};

// An application's request for our clip. All zero: the place is free.
struct paste {
    struct clipboard *clipboard;
    uint32_t serial;
    uint64_t number;
    struct clip *clip;
    struct transfer *transfer;
};

struct clipboard {
    sd_event *loop;
    struct clipboard_backend *backend;
    const struct clipboard_events *events;
    void *data;

    struct clip *offered;
    struct paste pastes[PASTES_MAX];
    uint64_t paste_count;

    // Reading what an application has copied.
    enum clip_kind kind;
    struct transfer *transfer;

    // When an application quits, the desktop empties the clipboard and puts the same back.
    struct clip *copied;
    bool is_empty, was_empty;
};

static void stop_reading(struct clipboard *clipboard)
{
    if (clipboard->backend->type->cancel_read)
        clipboard->backend->type->cancel_read(clipboard->backend);
    transfer_destroy(clipboard->transfer);
    clipboard->transfer = NULL;
}

// Takes the reference.
static void pass_on(struct clipboard *clipboard, struct clip *clip, const char *failure)
{
    bool is_news = !(clipboard->was_empty && clip_equal(clip, clipboard->copied));
    clip_unref(clipboard->copied);
    clipboard->copied = clip;
    if (is_news)
        clipboard->events->copied(clipboard->data, clip, failure);
}

static void on_received(void *data, const char *failure, const char *bytes, size_t size)
{
    struct clipboard *clipboard = data;
    struct error error;
    if (clipboard->kind == CLIP_TEXT && size > 0 && size <= clip_limit(CLIP_TEXT) &&
        bytes[size - 1] == '\0') // as some X11 programs send it
        size--;
    struct clip *clip = failure ? NULL : clip_create(clipboard->kind, bytes, size, &error);
    if (!clip) {
        failure = failure ? failure : error.text;
        log_warning("what was copied on the desktop is not passed on: %s", failure);
    }
    transfer_destroy(clipboard->transfer);
    clipboard->transfer = NULL;
    pass_on(clipboard, clip, failure);
}

void clipboard_received(struct clipboard_backend *backend, const char *failure, const char *bytes,
                        size_t size)
{
    if (backend->clipboard)
        on_received(backend->clipboard, failure, bytes ? bytes : "", size);
}

void clipboard_receive_from(struct clipboard_backend *backend, int fd)
{
    struct clipboard *clipboard = backend->clipboard;
    if (!clipboard)
        return;
    // One byte more tells what is too large.
    clipboard->transfer = transfer_receive(clipboard->loop, fd, clip_limit(clipboard->kind) + 1,
                                           on_received, clipboard);
    if (!clipboard->transfer)
        on_received(clipboard, "the desktop gave no pipe", NULL, 0);
}

static const char *choose_type(const char *const *offered, enum clip_kind *kind)
{
    for (*kind = 0; *kind < ARRAY_SIZE(types_of); ++*kind)
        for (const char *const *known = types_of[*kind]; *known; known++)
            for (const char *const *type = offered; *type; type++)
                if (strcmp(*type, *known) == 0)
                    return *known;
    return NULL;
}

void clipboard_changed(struct clipboard_backend *backend, const char *const *types, bool is_ours)
{
    struct clipboard *clipboard = backend->clipboard;
    if (!clipboard)
        return;
    clipboard->was_empty = clipboard->is_empty;
    clipboard->is_empty = !types;
    stop_reading(clipboard);
    if (is_ours || !types || !clipboard->events->is_watched(clipboard->data))
        return;
    const char *type = choose_type(types, &clipboard->kind);
    if (type)
        backend->type->read(backend, type);
    else
        pass_on(clipboard, NULL, "it is neither text nor a PNG image");
}

static void end_paste(struct paste *paste, bool success)
{
    struct clipboard_backend *backend = paste->clipboard->backend;
    transfer_destroy(paste->transfer);
    clip_unref(paste->clip);
    if (backend->type->sent)
        backend->type->sent(backend, paste->serial, success);
    *paste = (struct paste){0};
}

static void on_sent(void *data, const char *failure, UNUSED const char *bytes, UNUSED size_t size)
{
    if (failure)
        log_info("an application did not take all that the clipboard holds: %s", failure);
    end_paste(data, !failure);
}

// The oldest makes way if need be: applications that hang must not keep the others from pasting.
static struct paste *make_room(struct clipboard *clipboard)
{
    struct paste *oldest = clipboard->pastes;
    for (struct paste *paste = oldest; paste < clipboard->pastes + PASTES_MAX; paste++) {
        if (!paste->clipboard)
            return paste;
        if (paste->number < oldest->number)
            oldest = paste;
    }
    end_paste(oldest, false);
    return oldest;
}

void clipboard_send_to(struct clipboard_backend *backend, int fd, uint32_t serial)
{
    struct clipboard *clipboard = backend->clipboard;
    if (!clipboard)
        return;
    struct clip *clip = clip_ref(clipboard->offered);
    struct paste *paste = make_room(clipboard);
    *paste = (struct paste){clipboard, serial, ++clipboard->paste_count, clip};
    if (clip)
        paste->transfer =
            transfer_send(clipboard->loop, fd, clip->bytes, clip->size, on_sent, paste);
    if (!paste->transfer)
        end_paste(paste, false);
}

struct clip *clipboard_offered(const struct clipboard_backend *backend)
{
    return backend->clipboard ? backend->clipboard->offered : NULL;
}

void clipboard_offer(struct clipboard *clipboard, struct clip *clip)
{
    stop_reading(clipboard);
    clip_ref(clip);
    clip_unref(clipboard->offered);
    clipboard->offered = clip;
    clipboard->backend->type->offer(clipboard->backend, types_of[clip->kind]);
}

struct clipboard *clipboard_create(sd_event *loop, struct clipboard_backend *backend,
                                   const struct clipboard_events *events, void *data)
{
    struct clipboard *clipboard = NEW(struct clipboard);
    *clipboard =
        (struct clipboard){.loop = loop, .backend = backend, .events = events, .data = data};
    backend->clipboard = clipboard;
    return clipboard;
}

void clipboard_destroy(struct clipboard *clipboard)
{
    if (!clipboard)
        return;
    for (int index = 0; index < PASTES_MAX; index++)
        if (clipboard->pastes[index].clipboard)
            end_paste(&clipboard->pastes[index], false);
    stop_reading(clipboard);
    clipboard->backend->clipboard = NULL;
    clipboard->backend->type->destroy(clipboard->backend);
    clip_unref(clipboard->offered);
    clip_unref(clipboard->copied);
    free(clipboard);
}
