// libwebsockets insists on doing its own polling. So while there are connections, the daemon's loop
// sleeps in the library's poll whenever it has nothing else to do, and the loop's own descriptor is
// one of those that end that sleep.
#include "daemon/web/http/server.h"

#include <fcntl.h>

#define TICK (100 * MILLISECOND)
#define GOODBYE (300 * MILLISECOND)

// For lws_service.
enum {
    DO_NOT_SLEEP = -1,
    SLEEP = 0
};

static const struct lws_protocols protocols[] = {
    // By default the library would send a frame in pieces of 4 KiB.
    {"punktd", connections_callback, .rx_buffer_size = 16 << 10, .tx_packet_size = 1 << 30},
    {0},
};

static int on_idle(UNUSED sd_event_source *source, void *data)
{
    lws_service(((struct server *)data)->context, SLEEP);
    return 0;
}

// Reads before it checks for silence: if the daemon itself was suspended, messages are waiting.
static void on_tick(void *data)
{
    struct server *server = data;
    lws_service(server->context, DO_NOT_SLEEP);
    connections_tend(&server->connections);
    if (server->connections.count)
        timer_start(&server->tick, TICK);
    else
        sd_event_source_set_enabled(server->idle, SD_EVENT_OFF);
}

static void on_accepted(void *data, int fd)
{
    struct server *server = data;
    connections_adopt(&server->connections, server->vhost, fd);
    if (sd_event_source_get_enabled(server->idle, NULL) > 0)
        return;
    sd_event_source_set_enabled(server->idle, SD_EVENT_ON);
    timer_start(&server->tick, TICK);
}

static bool create_context(struct server *server, struct error *error)
{
    const struct certificate *certificate = &server->certificate;
    bool is_tls = certificate->chain_path[0];
    // Or the library makes its own, reads every authority into it, and leaks it at a reload.
    server->unused_client = is_tls ? SSL_CTX_new(TLS_client_method()) : NULL;
    struct lws_context_creation_info info = {
        .port = CONTEXT_PORT_NO_LISTEN_SERVER,
        .protocols = protocols,
        .options =
            LWS_SERVER_OPTION_EXPLICIT_VHOSTS | (is_tls ? LWS_SERVER_OPTION_DO_SSL_GLOBAL_INIT : 0),
        .ssl_cert_filepath = is_tls ? certificate->chain_path : NULL,
        .ssl_private_key_filepath = is_tls ? certificate->key_path : NULL,
        .ssl_options_set = SSL_OP_NO_TLSv1 | SSL_OP_NO_TLSv1_1 | SSL_OP_NO_RENEGOTIATION,
        .provided_client_ssl_ctx = server->unused_client,
        .alpn = "http/1.1",
        .fd_limit_per_thread = 2 * CONNECTIONS_MAX,
        // Cookies that other programs on the same host have set come along with each request.
        .max_http_header_data = 16 << 10,
        .uid = -1,
        .gid = -1,
    };
    lws_set_log_level(0, NULL); // it would quote requests
    server->context = lws_create_context(&info);
    server->vhost = server->context ? lws_create_vhost(server->context, &info) : NULL;
    return server->vhost || fail(error, "libwebsockets cannot start%s%.600s",
                                 is_tls ? " with the certificate " : "", certificate->chain_path);
}

static bool join_loop(struct server *server, sd_event *loop, struct error *error)
{
    lws_sock_file_fd_type copy = {.filefd = fcntl(sd_event_get_fd(loop), F_DUPFD_CLOEXEC, 0)};
    if (copy.filefd < 0 ||
        !lws_adopt_descriptor_vhost(server->vhost, LWS_ADOPT_RAW_FILE_DESC, copy, protocols[0].name,
                                    NULL) ||
        sd_event_add_defer(loop, &server->idle, on_idle, server) < 0)
        return fail(error, "cannot start the web server: there are too many open files");
    sd_event_source_set_priority(server->idle, SD_EVENT_PRIORITY_IDLE);
    sd_event_source_set_enabled(server->idle, SD_EVENT_OFF);
    return true;
}

struct server *server_create(struct site *site, const struct address *address,
                             const struct certificate *certificate, struct server *old,
                             struct error *error)
{
    sd_event *loop = site->host->loop;
    struct server *server = NEW(struct server);
    server->address = *address;
    server->certificate = *certificate;
    server->connections.site = site;
    timer_init(&server->tick, loop, on_tick, server);
    if (create_context(server, error) && join_loop(server, loop, error))
        server->listener = listener_create(loop, address, "web", old ? old->listener : NULL,
                                           on_accepted, server, error);
    if (server->listener)
        return server;
    server_destroy(server);
    return NULL;
}

void server_destroy(struct server *server)
{
    if (!server)
        return;
    listener_destroy(server->listener);
    for (int64_t end = clock_now() + GOODBYE;
         connections_say_goodbye(&server->connections) && clock_now() < end;) {
        lws_service(server->context, DO_NOT_SLEEP);
        usleep(MILLISECOND / MICROSECOND);
    }
    if (server->context)
        lws_context_destroy(server->context);
    connections_say_goodbye(&server->connections); // those that have just begun to linger
    SSL_CTX_free(server->unused_client);
    sd_event_source_disable_unref(server->idle);
    timer_finish(&server->tick);
    free(server);
}
