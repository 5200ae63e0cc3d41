#include "share/share.h"

#include <sys/socket.h>

#include "base/accept.h"
#include "base/json.h"
#include "base/local_socket.h"
#include "base/log.h"
#include "base/text.h"
#include "share/protocol.h"

struct share {
    struct consumer base;
    const struct consumer_host *host;
    struct sockaddr_un address;
    // Each of these owns its descriptor.
    sd_event_source *listener; // NULL: sharing is off
    sd_event_source *readers[SHARE_READERS_MAX];
    int count;
    struct error trouble;
};

static bool watch(struct share *share, sd_event_source **source, int fd, uint32_t events,
                  sd_event_io_handler_t handler, struct error *error)
{
    int result = sd_event_add_io(share->host->loop, source, fd, events, handler, share);
    if (result < 0)
        return fail(error, "cannot watch a socket: %s", strerror(-result));
    sd_event_source_set_io_fd_own(*source, true);
    return true;
}

// The reader has hung up, or the engine has.
static int on_hangup(sd_event_source *reader, UNUSED int fd, UNUSED uint32_t events, void *data)
{
    struct share *share = data;
    for (int i = 0; i < share->count; i++) {
        if (share->readers[i] == reader)
            share->readers[i] = share->readers[--share->count];
    }
    sd_event_source_disable_unref(reader);
    share->host->demand_changed(share->host->data);
    return 0;
}

static bool may_read(const struct share *share, int fd, struct error *error)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0 || peer.uid != getuid())
        return fail(error, "frames are shared only with the user who runs punktd");
    return share->count < SHARE_READERS_MAX ||
           fail(error, "there are %d readers already, which is the limit", SHARE_READERS_MAX);
}

static int on_reader(sd_event_source *listener, UNUSED int socket, UNUSED uint32_t events,
                     void *data)
{
    struct share *share = data;
    struct error error;
    int fd = accept_from(listener);
    if (fd < 0)
        return 0;
    if (!may_read(share, fd, &error) ||
        !watch(share, &share->readers[share->count], fd, EPOLLRDHUP, on_hangup, &error)) {
        share_hang_up(fd, error.text);
        close(fd);
        return 0;
    }
    share->count++;
    share->host->pass_reader(share->host->data, fd);
    share->host->demand_changed(share->host->data);
    return 0;
}

static bool start(struct share *share, struct error *error)
{
    if (!local_address_create(share->host->instance, "cuda", &share->address, error))
        return false;
    int fd = local_listen(&share->address, error);
    if (fd < 0 || !watch(share, &share->listener, fd, EPOLLIN, on_reader, error)) {
        close_fd(&fd);
        return fail(error, "[share] cuda: %s", error->text);
    }
    log_info("sharing frames at %s", share->address.sun_path);
    return true;
}

// The engine sees no hang-up in this, and so leaves a leased frame alone until its reader has gone.
static void stop(struct share *share, const char *reason)
{
    while (share->count) {
        sd_event_source *reader = share->readers[--share->count];
        share_send_end(sd_event_source_get_io_fd(reader), reason);
        sd_event_source_disable_unref(reader);
    }
    if (share->listener)
        unlink(share->address.sun_path);
    share->listener = sd_event_source_disable_unref(share->listener);
    share->trouble.text[0] = '\0';
}

static struct consumer *create(const struct consumer_host *host)
{
    struct share *share = NEW(struct share);
    *share = (struct share){{&share_consumer}, host};
    return &share->base;
}

static void destroy(struct consumer *consumer)
{
    stop((struct share *)consumer, "punktd has stopped");
    free(consumer);
}

static bool configure(struct consumer *consumer, const struct config *config, struct error *error)
{
    struct share *share = (struct share *)consumer;
    if (config->share_cuda)
        return share->listener || start(share, error);
    stop(share, "[share] cuda has been switched off");
    return true;
}

static bool is_configured(struct consumer *consumer)
{
    return ((struct share *)consumer)->listener != NULL;
}

static struct demand demand(struct consumer *consumer)
{
    return (struct demand){.frames = ((struct share *)consumer)->count > 0};
}

static void describe(struct consumer *consumer, json_t *status)
{
    struct share *share = (struct share *)consumer;
    json_object_set_new(status, "share",
                        json_pack("{so si so}", "socket",
                                  json_text_or_null(share->listener ? share->address.sun_path : ""),
                                  "readers", share->count, "error",
                                  json_text_or_null(share->trouble.text)));
}

static void engine_started(struct consumer *consumer)
{
    struct share *share = (struct share *)consumer;
    for (int i = 0; i < share->count; i++)
        share->host->pass_reader(share->host->data, sd_event_source_get_io_fd(share->readers[i]));
}

void share_note_trouble(struct consumer *consumer, const char *trouble)
{
    struct share *share = (struct share *)consumer;
    if (!share->listener || strcmp(trouble, share->trouble.text) == 0)
        return;
    TEXT_COPY(share->trouble.text, trouble);
    if (*trouble)
        log_warning("cannot share frames: %s", trouble);
}

const struct consumer_type share_consumer = {
    .create = create,
    .destroy = destroy,
    .configure = configure,
    .is_configured = is_configured,
    .demand = demand,
    .describe = describe,
    .engine_started = engine_started,
};
