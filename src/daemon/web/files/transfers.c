#include "daemon/web/files/transfers.h"

#include <inttypes.h>
#include <libwebsockets.h>

#include "base/json.h"
#include "base/timer.h"
#include "daemon/web/files/throttle.h"
#include "daemon/web/viewer/channel.h"

#define TICK (10 * MILLISECOND)
#define CLAIM_PATIENCE (60 * SECOND)

enum {
    // A list is large, so it waits while more messages than this do.
    LIST_BACKLOG_MAX = 16
};

struct transfer {
    LIST_ENTRY(transfer) link; // in the site's list
    struct transfers *all;
    struct file_job *job;
    int64_t id; // the viewer's choice
    int64_t allowed;

    // A download's.
    struct token ticket; // empty until the file is open
    int64_t deadline;    // for its request
    struct lws *socket;  // from that request on
};

struct transfers {
    struct site *site;
    struct channel *channel;
    const char *refusal;
    struct timer tick;
    struct throttle throttle;
    int count;
    struct transfer *upload, *list; // one of each at a time
    int64_t expected; // allowed and yet to come, also of an upload that has ended meanwhile
};

// The transfer may end in the loop's body.
#define FOR_EACH(each, own)                                                     \
    for (struct transfer * next, *(each) = LIST_FIRST(&(own)->site->transfers); \
         (each) && (next = LIST_NEXT(each, link), true); (each) = next)         \
        if ((each)->all == (own))

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

// These two take the reference.
static void send_json(struct transfers *all, const char *type, json_t *fields)
{
    json_object_set_new(fields, "type", json_string(type));
    channel_send_json(all->channel, fields);
}

static void tell(const struct transfer *transfer, const char *state, json_t *fields)
{
    json_object_set_new(fields, "id", json_integer(transfer->id));
    json_object_set_new(fields, "state", json_string(state));
    send_json(transfer->all, "transfer", fields);
}

static void tell_failure(struct transfers *all, enum file_job_kind kind, int64_t id,
                         const char *reason)
{
    json_t *fields = json_pack("{so}", "detail", json_from_text(reason));
    if (kind == JOB_LIST)
        send_json(all, "files", fields);
    else
        tell(&(struct transfer){.all = all, .id = id}, "failed", fields);
}

static void destroy(struct transfer *transfer)
{
    struct transfers *all = transfer->all;
    if (all->upload == transfer)
        all->upload = NULL;
    if (all->list == transfer)
        all->list = NULL;
    if (transfer->socket)
        lws_callback_on_writable(transfer->socket);
    all->count--;
    LIST_REMOVE(transfer, link);
    file_job_release(transfer->job);
    free(transfer);
}

static void end_badly(struct transfer *transfer, const char *reason)
{
    tell_failure(transfer->all, transfer->job->kind, transfer->id, reason);
    destroy(transfer);
}

static void end_well(struct transfer *transfer, const char *name)
{
    const struct file_job *job = transfer->job;
    log_info("a viewer has %s a file of %" PRId64 " bytes",
             job->kind == JOB_UPLOAD ? "uploaded" : "downloaded", job->size);
    tell(transfer, "done", json_pack("{so}", "name", json_from_text(name)));
    destroy(transfer);
}

static void allow_more(struct transfer *transfer, int64_t budget)
{
    struct transfers *all = transfer->all;
    const struct file_job *job = transfer->job;
    int64_t moved = job->kind == JOB_UPLOAD ? job->filled : job->emptied;
    int64_t most =
        least(job->size, least(moved + throttle_window(&all->throttle), job->emptied + FILE_RING));
    int64_t more = least(budget, most - transfer->allowed);
    if (more <= 0)
        return;
    all->throttle.was_used_up |= more == budget;
    transfer->allowed += more;
    if (job->kind == JOB_UPLOAD)
        all->expected += more;
    tell(transfer, "running",
         json_pack("{sI sI sI}", "size", (json_int_t)job->size, "done", (json_int_t)job->emptied,
                   "allowed", (json_int_t)transfer->allowed));
}

static void tend_download(struct transfer *transfer, int64_t budget)
{
    struct error error;
    if (transfer->socket) {
        allow_more(transfer, budget);
        lws_callback_on_writable(transfer->socket);
    } else if (transfer->ticket.text[0]) {
        if (clock_now() > transfer->deadline)
            end_badly(transfer, "the browser has not fetched it");
    } else if (token_generate(&transfer->ticket, &error)) {
        transfer->deadline = clock_now() + CLAIM_PATIENCE;
        tell(transfer, "ready", json_pack("{ss+}", "url", "download/", transfer->ticket.text));
    } else {
        end_badly(transfer, error.text);
    }
}

static void tend(struct transfer *transfer, int64_t budget)
{
    const struct file_job *job = transfer->job;
    enum file_job_state state = job->state;
    if (state == JOB_OPENING)
        return;
    if (state == JOB_FAILED) {
        end_badly(transfer, job->error.text);
    } else if (job->kind == JOB_DOWNLOAD) {
        tend_download(transfer, budget);
    } else if (state == JOB_RUNNING) {
        allow_more(transfer, budget);
    } else if (job->kind == JOB_UPLOAD) {
        end_well(transfer, job->saved_as);
    } else if (transfer->all->channel->outbox.count <= LIST_BACKLOG_MAX) {
        send_json(transfer->all, "files", json_incref(job->listing));
        destroy(transfer);
    }
}

static void on_tick(void *data)
{
    struct transfers *all = data;
    int64_t now = clock_now();
    int64_t budget = throttle_budget(&all->throttle, now) / max_int(all->count, 1);
    FOR_EACH (transfer, all)
        tend(transfer, budget);
    if (!all->count)
        return;
    if (throttle_start_probe(&all->throttle, now))
        channel_send(all->channel, outgoing_create(OUTGOING_PING, TRANSFERS_PING_SIZE, NULL, 0));
    timer_start(&all->tick, TICK);
}

static struct transfer *begin(struct transfers *all, enum file_job_kind kind,
                              const struct request *request)
{
    struct error error;
    struct file_job *job =
        all->refusal ? NULL : file_job_start(kind, request->name, request->size, &error);
    if (!job) {
        tell_failure(all, kind, request->id, all->refusal ? all->refusal : error.text);
        return NULL;
    }
    struct transfer *transfer = NEW(struct transfer);
    *transfer = (struct transfer){.all = all, .job = job, .id = request->id};
    LIST_INSERT_HEAD(&all->site->transfers, transfer, link);
    if (all->count++ == 0) {
        // A row of files goes on at the rate that the last has found.
        if (clock_now() - all->throttle.last_budget > SECOND)
            throttle_restart(&all->throttle);
        timer_start(&all->tick, TICK);
    }
    return transfer;
}

static void cancel(struct transfer *transfer)
{
    tell(transfer, "cancelled", json_object());
    destroy(transfer);
}

void transfers_obey(struct transfers *all, const struct request *request)
{
    switch (request->type) {
    case REQUEST_LIST: // one under way may have missed what has changed since
        if (all->list)
            destroy(all->list);
        all->list = begin(all, JOB_LIST, request);
        break;
    case REQUEST_UPLOAD:
        if (all->upload)
            cancel(all->upload);
        all->expected = 0;
        all->upload = begin(all, JOB_UPLOAD, request);
        break;
    case REQUEST_DOWNLOAD:
        begin(all, JOB_DOWNLOAD, request);
        break;
    case REQUEST_CANCEL:
        FOR_EACH (transfer, all) {
            if (transfer->id == request->id && transfer != all->list)
                cancel(transfer);
        }
        break;
    default:
        break;
    }
}

bool transfers_receive_pong(struct transfers *all)
{
    bool is_awaited = all->throttle.probed;
    throttle_finish_probe(&all->throttle, clock_now());
    return is_awaited;
}

bool transfers_receive(struct transfers *all, const void *bytes, size_t size)
{
    if (!size || (int64_t)size > all->expected)
        return false;
    all->expected -= (int64_t)size;
    if (all->upload)
        file_job_put(all->upload->job, bytes, size);
    return true;
}

void transfers_forbid(struct transfers *all, const char *reason)
{
    all->refusal = reason;
    if (!reason)
        return;
    FOR_EACH (transfer, all)
        end_badly(transfer, reason);
}

struct transfers *transfers_create(struct site *site, struct channel *channel)
{
    struct transfers *all = NEW(struct transfers);
    all->site = site;
    all->channel = channel;
    timer_init(&all->tick, site->host->loop, on_tick, all);
    return all;
}

void transfers_destroy(struct transfers *all)
{
    if (!all)
        return;
    FOR_EACH (transfer, all)
        destroy(transfer);
    timer_finish(&all->tick);
    free(all);
}

struct transfer *download_find(struct site *site, const struct token *ticket)
{
    struct transfer *each = NULL;
    LIST_FOREACH(each, &site->transfers, link)
    {
        if (ticket->text[0] && CRYPTO_memcmp(each->ticket.text, ticket->text, TOKEN_LENGTH) == 0)
            break;
    }
    return each;
}

const struct file_job *download_claim(struct transfer *download, struct lws *socket)
{
    if (download->socket)
        return NULL;
    download->socket = socket;
    return download->job;
}

size_t download_take(struct transfer *download, uint8_t *bytes, size_t most)
{
    struct file_job *job = download->job;
    return file_job_take(job, bytes, least((int64_t)most, download->allowed - job->emptied));
}

void download_close(struct transfer *download)
{
    download->socket = NULL;
    if (download->job->emptied == download->job->size)
        end_well(download, download->job->name);
    else
        cancel(download);
}
