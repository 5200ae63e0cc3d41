#include "daemon/share.h"

#include <sys/socket.h>

#include "base/accept.h"
#include "base/json.h"
#include "base/local_socket.h"
#include "base/log.h"
#include "daemon/stream/subscriber.h"
#include "daemon/stream/supervisor.h"
#include "engine/share/protocol.h"

struct share {
    struct host *host;
    struct subscriber frames;
    struct sockaddr_un address;
    // Each of these owns its descriptor.
    sd_event_source *listener; // NULL: sharing is off
    sd_event_source *readers[SHARE_READERS_MAX];
    int count;
};

static void follow_readers(struct share *share)
{
    if (!share->count)
        unsubscribe(&share->frames);
    else
        subscribe(share->host->streams, &share->frames);
}

static void pass_to_engine(struct share *share, int fd)
{
    // A program that connects over and over must not make a busy engine look hung.
    if (supervisor_is_behind(share->host->supervisor))
        share_hang_up(fd, SHARE_BUSY);
    else
        supervisor_send(share->host->supervisor, &(struct command){COMMAND_READER}, fd);
}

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
    follow_readers(share);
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
    pass_to_engine(share, fd);
    follow_readers(share);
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

// The engine keeps its copy of each socket, so it leaves a leased frame alone until its reader has
// gone.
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
    follow_readers(share);
}

static void on_engine_started(void *data)
{
    struct share *share = data;
    for (int i = 0; i < share->count; i++)
        pass_to_engine(share, sd_event_source_get_io_fd(share->readers[i]));
}

static void *create(struct host *host)
{
    struct share *share = NEW(struct share);
    share->host = host;
    share->frames = (struct subscriber){
        .name = "readers", .flow = FLOW_READY, .engine_started = on_engine_started, .data = share};
    return share;
}

static void destroy(void *service)
{
    stop(service, "punktd has stopped");
    free(service);
}

static bool configure(void *service, const struct config *config, struct error *error)
{
    struct share *share = service;
    if (!config->share_cuda)
        stop(share, "[share] cuda has been switched off");
    else if (!share->listener && !start(share, error))
        return false;
    share->frames.params = stream_params_from(config);
    share->frames.params.raw = true;
    follow_readers(share);
    return true;
}

static bool is_active(void *service)
{
    return ((struct share *)service)->listener != NULL;
}

static void describe(void *service, json_t *status)
{
    const struct share *share = service;
    const char *trouble = supervisor_sharing_trouble(share->host->supervisor);
    json_object_set_new(status, "share",
                        json_pack("{so si so}", "socket",
                                  json_text_or_null(share->listener ? share->address.sun_path : ""),
                                  "readers", share->count, "error",
                                  json_text_or_null(share->listener ? trouble : "")));
}

const struct service_type share_service = {
    .create = create,
    .destroy = destroy,
    .configure = configure,
    .is_active = is_active,
    .describe = describe,
};
