// Whoever copies only names the types on offer. The bytes move when somebody asks.
#include "daemon/desktop/clipboard/clipboard.h"

#include <string.h>

#include "base/clock.h"
#include "base/limits.h"
#include "base/log.h"
#include "daemon/desktop/clipboard/transfer.h"

enum {
    PASTES_MAX = 16,
    TYPES_MAX = 64
};

// The best first. Text comes before an image, as spreadsheets offer a picture of their cells too.
static const char *const *const types_of[] = {
    [CLIP_TEXT] =
        (const char *const[]){"text/plain;charset=utf-8", "UTF8_STRING", "text/plain", NULL},
    [CLIP_IMAGE] = (const char *const[]){"image/png", NULL},
};

// With this type and the answer "secret", managers of the clipboard leave it out of their history.
#define SECRET_TYPE "x-kde-passwordManagerHint"

static const char *const loan_types[] = {"text/plain;charset=utf-8", "UTF8_STRING", "text/plain",
                                         SECRET_TYPE, NULL};

// An application's request for our clip. All zero: the place is free.
struct paste {
    struct clipboard *clipboard;
    uint32_t serial;
    uint64_t number;
    struct clip *clip;
    struct transfer *transfer;
};

struct loan {
    enum {
        LOAN_NONE,
        LOAN_WANTED, // after the read that is under way
        LOAN_SAVING,
        LOAN_LENT
    } phase;
    struct clip *text;
    const struct loan_events *events;
    void *data;
};

struct clipboard {
    sd_event *loop;
    struct clipboard_backend *backend;
    const struct clipboard_events *events;
    void *data;
    bool is_watched;

    // What it holds, apart from a loan.
    enum {
        HOLDS_UNKNOWN,
        HOLDS_NOTHING,
        HOLDS_COPY, // an application's, which we serve from `saved` after a loan
        HOLDS_OFFER,
    } holds;
    char *types[TYPES_MAX + 1]; // of a copy
    struct clip *saved[TYPES_MAX];
    size_t saved_count, saved_bytes;
    struct clip *current, *offered, *secret;
    int64_t copied_at;
    struct loan loan;

    struct paste pastes[PASTES_MAX];
    uint64_t paste_count;

    // Reading what an application has copied.
    bool is_reading, is_news;
    enum clip_kind kind;
    struct transfer *transfer;

    // When an application quits, the desktop empties the clipboard and puts the same back.
    struct clip *vanished;
    int64_t vanished_copied_at;
};

static void stop_reading(struct clipboard *clipboard)
{
    if (clipboard->backend->type->cancel_read)
        clipboard->backend->type->cancel_read(clipboard->backend);
    transfer_destroy(clipboard->transfer);
    clipboard->transfer = NULL;
    clipboard->is_reading = false;
}

static void start_reading(struct clipboard *clipboard, const char *type, enum clip_kind kind)
{
    clipboard->is_reading = true;
    clipboard->kind = kind;
    clipboard->backend->type->read(clipboard->backend, type);
}

static void forget_saved(struct clipboard *clipboard)
{
    while (clipboard->saved_count)
        clip_unref(clipboard->saved[--clipboard->saved_count]);
    clipboard->saved_bytes = 0;
}

static void forget_content(struct clipboard *clipboard)
{
    stop_reading(clipboard);
    forget_saved(clipboard);
    for (char **type = clipboard->types; *type; type++)
        free(*type);
    memset(clipboard->types, 0, sizeof clipboard->types);
    clipboard->current = clip_unref(clipboard->current);
    clipboard->copied_at = 0;
}

// Takes the next step of a loan that is yet to be granted.
static void advance_loan(struct clipboard *clipboard)
{
    struct loan *loan = &clipboard->loan;
    if (loan->phase == LOAN_NONE || loan->phase == LOAN_LENT || clipboard->is_reading)
        return;
    const char *next = clipboard->types[clipboard->saved_count];
    if (!clipboard->backend->type->can_lend || clipboard->holds == HOLDS_UNKNOWN || !loan->text ||
        clipboard->saved_bytes > CLIPBOARD_IMAGE_LIMIT) {
        clipboard_give_back(clipboard);
        loan->events->lent(loan->data, false);
    } else if (next) {
        loan->phase = LOAN_SAVING;
        start_reading(clipboard, next, CLIP_OTHER);
    } else {
        loan->phase = LOAN_LENT;
        clipboard->backend->type->offer(clipboard->backend, loan_types);
        loan->events->lent(loan->data, true);
    }
}

// Takes the reference.
static void pass_on(struct clipboard *clipboard, struct clip *clip, const char *failure)
{
    clipboard->current = clip;
    if (clip_equal(clip, clipboard->vanished))
        clipboard->copied_at = clipboard->vanished_copied_at;
    else if (clipboard->is_news)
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
    transfer_destroy(clipboard->transfer);
    clipboard->transfer = NULL;
    clipboard->is_reading = false;
    if (clipboard->kind == CLIP_OTHER) {
        clipboard->saved[clipboard->saved_count++] = clip;
        clipboard->saved_bytes += clip ? size : CLIPBOARD_IMAGE_LIMIT + 1;
    } else {
        failure = clip ? NULL : failure ? failure : error.text;
        if (failure)
            log_warning("what was copied on the desktop is not passed on: %s", failure);
        pass_on(clipboard, clip, failure);
    }
    advance_loan(clipboard);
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

static bool has_type(const struct clipboard *clipboard, const char *wanted, size_t *index)
{
    for (*index = 0; clipboard->types[*index]; ++*index)
        if (strcmp(clipboard->types[*index], wanted) == 0)
            return true;
    return false;
}

static void read_copy(struct clipboard *clipboard, bool is_news)
{
    size_t index = 0;
    clipboard->is_news = is_news;
    for (enum clip_kind kind = 0; kind < ARRAY_SIZE(types_of); kind++) {
        for (const char *const *type = types_of[kind]; *type; type++) {
            if (has_type(clipboard, *type, &index)) {
                start_reading(clipboard, *type, kind);
                return;
            }
        }
    }
    pass_on(clipboard, NULL, "it is neither text nor a PNG image");
}

// X11's other names are commands, such as DELETE.
static void keep_types(struct clipboard *clipboard, const char *const *types)
{
    for (size_t count = 0; *types && count < TYPES_MAX; types++)
        if (strchr(*types, '/') || strstr(*types, "STRING") || strcmp(*types, "TEXT") == 0 ||
            strcmp(*types, SECRET_TYPE) == 0)
            clipboard->types[count++] = strdup(*types);
}

void clipboard_changed(struct clipboard_backend *backend, const char *const *types, bool is_ours)
{
    struct clipboard *clipboard = backend->clipboard;
    // A selection of ours can end as the next is offered.
    if (!clipboard || is_ours || (!types && clipboard->loan.phase == LOAN_LENT))
        return;
    if (clipboard->holds != HOLDS_NOTHING) {
        clip_unref(clipboard->vanished);
        clipboard->vanished = types ? NULL : clip_ref(clipboard->current);
        clipboard->vanished_copied_at = clipboard->copied_at;
    }
    forget_content(clipboard);
    if (clipboard->loan.phase == LOAN_LENT)
        clipboard->loan.phase = LOAN_NONE;
    clipboard->holds = types ? HOLDS_COPY : HOLDS_NOTHING;
    if (types) {
        clipboard->copied_at = clock_now();
        keep_types(clipboard, types);
    }
    if (types && clipboard->is_watched)
        read_copy(clipboard, true);
    advance_loan(clipboard);
}

void clipboard_watch(struct clipboard *clipboard, bool watched)
{
    if (watched && !clipboard->is_watched && clipboard->holds == HOLDS_COPY &&
        !clipboard->current && !clipboard->saved_count && !clipboard->is_reading &&
        clipboard->loan.phase == LOAN_NONE)
        read_copy(clipboard, false);
    clipboard->is_watched = watched;
}

struct clip *clipboard_current(const struct clipboard *clipboard)
{
    return clipboard->current;
}

int64_t clipboard_copied_at(const struct clipboard *clipboard)
{
    return clipboard->copied_at;
}

static void end_paste(struct paste *paste, bool success)
{
    struct clipboard_backend *backend = paste->clipboard->backend;
    const struct loan *loan = &paste->clipboard->loan;
    if (success && loan->phase == LOAN_LENT && paste->clip == loan->text)
        loan->events->taken(loan->data);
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

static struct clip *clip_for(const struct clipboard *clipboard, const char *type)
{
    size_t index = 0;
    for (size_t i = 0; clipboard->loan.phase == LOAN_LENT && loan_types[i]; i++)
        if (strcmp(type, loan_types[i]) == 0)
            return strcmp(type, SECRET_TYPE) == 0 ? clipboard->secret : clipboard->loan.text;
    if (clipboard->saved_count && has_type(clipboard, type, &index))
        return index < clipboard->saved_count ? clipboard->saved[index] : NULL;
    return clipboard->offered;
}

void clipboard_send_to(struct clipboard_backend *backend, const char *type, int fd, uint32_t serial)
{
    struct clipboard *clipboard = backend->clipboard;
    if (!clipboard)
        return;
    struct clip *clip = clip_ref(clip_for(clipboard, type));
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
    clip_ref(clip);
    forget_content(clipboard);
    clip_unref(clipboard->offered);
    clipboard->offered = clip;
    clipboard->current = clip_ref(clip);
    clipboard->holds = HOLDS_OFFER;
    clipboard->backend->type->offer(clipboard->backend, types_of[clip->kind]);
}

void clipboard_borrow(struct clipboard *clipboard, const char *text,
                      const struct loan_events *events, void *data)
{
    struct error ignored;
    clipboard->loan = (struct loan){
        LOAN_WANTED, clip_create(CLIP_TEXT, text, strlen(text), &ignored), events, data};
    advance_loan(clipboard);
}

void clipboard_give_back(struct clipboard *clipboard)
{
    struct clipboard_backend *backend = clipboard->backend;
    struct loan *loan = &clipboard->loan;
    if (loan->phase == LOAN_SAVING) {
        if (clipboard->kind == CLIP_OTHER)
            stop_reading(clipboard);
        forget_saved(clipboard);
    } else if (loan->phase == LOAN_LENT && clipboard->holds == HOLDS_OFFER) {
        backend->type->offer(backend, types_of[clipboard->offered->kind]);
    } else if (loan->phase == LOAN_LENT && clipboard->saved_count) {
        backend->type->offer(backend, (const char *const *)clipboard->types);
    } else if (loan->phase == LOAN_LENT) {
        // Mutter would fill an empty clipboard from its copy, which this makes it drop.
        backend->type->offer(backend, (const char *const[]){SECRET_TYPE, NULL});
        backend->type->offer(backend, NULL);
    }
    loan->phase = LOAN_NONE;
    loan->text = clip_unref(loan->text);
}

struct clipboard *clipboard_create(sd_event *loop, struct clipboard_backend *backend,
                                   const struct clipboard_events *events, void *data)
{
    struct clipboard *clipboard = NEW(struct clipboard);
    *clipboard =
        (struct clipboard){.loop = loop, .backend = backend, .events = events, .data = data};
    struct error ignored;
    clipboard->secret = clip_create(CLIP_TEXT, "secret", strlen("secret"), &ignored);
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
    forget_content(clipboard);
    clipboard->backend->clipboard = NULL;
    clipboard->backend->type->destroy(clipboard->backend);
    clip_unref(clipboard->offered);
    clip_unref(clipboard->vanished);
    clip_unref(clipboard->secret);
    free(clipboard);
}
