#include "web/server.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "web/connections.h"

#define TICK (100 * MILLISECOND)
#define GOODBYE (300 * MILLISECOND)

struct server {
    struct lws_context *context;
    struct lws_vhost *vhost;
    SSL_CTX *unused_client;
    pthread_t thread;
    atomic_bool is_stopping;
    int wake_fd;

    // The thread's own.
    struct hub hub;
    struct connections connections;
    struct wishes told; // as the daemon was last woken for
    lws_sorted_usec_list_t tick;
};

static const struct lws_protocols protocols[] = {
    // By default the library would send a frame in pieces of 4 KiB.
    {"punktd", connections_callback, .rx_buffer_size = 16 << 10, .tx_packet_size = 1 << 30},
    {0},
};

static void read_letters(struct server *server)
{
    struct connections *connections = &server->connections;
    for (struct letter *letter; (letter = exchange_take(server->hub.exchange, TO_SERVER));) {
        if (letter->kind == LETTER_CONNECTION) {
            connections_adopt(connections, server->vhost, letter->fd);
            letter->fd = -1;
        } else if (letter->kind == LETTER_STATUS) {
            connections_offer_status(connections, letter);
        } else {
            audience_offer(&connections->audience, letter);
        }
        letter_release(letter);
    }
}

static bool wishes_equal(const struct wishes *a, const struct wishes *b)
{
    const struct demand *x = &a->demand, *y = &b->demand;
    return x->packets == y->packets && x->sound == y->sound && x->hold == y->hold &&
           x->thrifty == y->thrifty && x->bitrate == y->bitrate &&
           x->monitor_size.width == y->monitor_size.width &&
           x->monitor_size.height == y->monitor_size.height && coding_equal(x->coding, y->coding) &&
           x->monitor_scale == y->monitor_scale && a->clipboard == b->clipboard &&
           a->first_keyframes == b->first_keyframes && a->later_keyframes == b->later_keyframes &&
           a->statuses == b->statuses && a->drops == b->drops;
}

static void publish(struct server *server)
{
    struct hub *hub = &server->hub;
    audience_tend(&server->connections.audience, clock_now());
    exchange_set_census(hub->exchange, &hub->census);
    if (hub->has_posted || !wishes_equal(&hub->census.wishes, &server->told))
        eventfd_write(server->wake_fd, 1);
    hub->has_posted = false;
    server->told = hub->census.wishes;
}

// The library runs its timers and then sleeps, so this has to end that sleep.
static void on_tick(lws_sorted_usec_list_t *tick)
{
    lws_cancel_service(lws_container_of(tick, struct server, tick)->context);
}

// With no one connected it sleeps until it is woken.
static void take_turn(struct server *server)
{
    if (server->connections.count)
        lws_sul_schedule(server->context, 0, &server->tick, on_tick, TICK / MICROSECOND);
    lws_service(server->context, 0);
    if (exchange_update_notice(server->hub.exchange, &server->hub.notice))
        audience_heed_notice(&server->connections.audience);
    read_letters(server);
    connections_expire(&server->connections);
    publish(server);
}

static void *serve(void *data)
{
    struct server *server = data;
    while (!atomic_load(&server->is_stopping))
        take_turn(server);
    for (int64_t end = clock_now() + GOODBYE;
         connections_say_goodbye(&server->connections) && clock_now() < end;)
        take_turn(server);
    return NULL;
}

static bool create_context(struct server *server, const struct certificate *certificate,
                           struct error *error)
{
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

static void dispose(struct server *server)
{
    if (server->context)
        lws_context_destroy(server->context);
    SSL_CTX_free(server->unused_client);
    publish(server);
    free(server);
}

struct server *server_create(const struct certificate *certificate, struct exchange *exchange,
                             int wake_fd, struct error *error)
{
    struct server *server = NEW(struct server);
    server->wake_fd = wake_fd;
    server->hub.exchange = exchange;
    server->connections.audience.hub = &server->hub;
    if (create_context(server, certificate, error)) {
        int result = pthread_create(&server->thread, NULL, serve, server);
        if (result == 0) {
            pthread_setname_np(server->thread, "web");
            return server;
        }
        error_set(error, "cannot start the web server's thread: %s", strerror(result));
    }
    dispose(server);
    return NULL;
}

void server_destroy(struct server *server)
{
    if (!server)
        return;
    atomic_store(&server->is_stopping, true);
    server_wake(server);
    pthread_join(server->thread, NULL);
    dispose(server);
}

void server_wake(struct server *server)
{
    lws_cancel_service(server->context);
}
