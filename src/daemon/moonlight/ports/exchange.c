#include "daemon/moonlight/ports/exchange.h"

#include <errno.h>
#include <openssl/err.h>

#include "daemon/net/socket.h"

// For TLS and the request, and again for the reply.
#define PATIENCE (10 * SECOND)

enum {
    AFTER_THE_STREAMS = 10, // a priority: no crowd of handshakes may hold up a frame
    MUST_WAIT = -1
};

static void destroy(void *data)
{
    struct exchange *exchange = data;
    struct tcp_port *port = exchange->port;
    if (exchange->state == EXCHANGE_HELD)
        port->abandoned(port->data, exchange);
    TAILQ_REMOVE(&port->exchanges, exchange, link);
    timer_finish(&exchange->deadline);
    SSL_free(exchange->tls);
    sd_event_source_disable_unref(exchange->source);
    free(exchange->reply);
    free(exchange);
}

// Reads or writes, as the state has it. Returns the size, MUST_WAIT, or 0 at the end.
static int transfer(struct exchange *exchange, void *bytes, int size)
{
    bool writes = exchange->state == EXCHANGE_WRITING;
    SSL *tls = exchange->tls;
    if (!tls) {
        int fd = sd_event_source_get_io_fd(exchange->source);
        ssize_t done = writes ? send(fd, bytes, size, MSG_NOSIGNAL) : recv(fd, bytes, size, 0);
        return done >= 0 ? (int)done : errno == EAGAIN ? MUST_WAIT : 0;
    }
    ERR_clear_error();
    int done = writes ? SSL_write(tls, bytes, size) : SSL_read(tls, bytes, size);
    int need = SSL_get_error(tls, done);
    ERR_clear_error();
    if (need != SSL_ERROR_WANT_READ && need != SSL_ERROR_WANT_WRITE)
        return max_int(done, 0);
    sd_event_source_set_io_events(exchange->source,
                                  need == SSL_ERROR_WANT_READ ? EPOLLIN : EPOLLOUT);
    return MUST_WAIT;
}

// These two return whether the exchange goes on.
static bool read_request(struct exchange *exchange)
{
    while (exchange->state == EXCHANGE_READING) {
        int room = (int)(REQUEST_MAX - exchange->request_size);
        int size = room ? transfer(exchange, exchange->request + exchange->request_size, room) : 0;
        if (size <= 0)
            return size == MUST_WAIT;
        exchange->request_size += size;
        exchange->port->received(exchange->port->data, exchange);
    }
    return true;
}

static bool write_reply(struct exchange *exchange)
{
    while (exchange->written < exchange->reply_size) {
        int size = transfer(exchange, exchange->reply + exchange->written,
                            (int)(exchange->reply_size - exchange->written));
        if (size <= 0)
            return size == MUST_WAIT;
        exchange->written += size;
    }
    if (exchange->tls)
        SSL_shutdown(exchange->tls);
    ERR_clear_error();
    return false;
}

// One that is held has nothing more to say but that it is leaving.
static int on_ready(UNUSED sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
                    void *data)
{
    struct exchange *exchange = data;
    if (exchange->state == EXCHANGE_HELD ||
        !(exchange->state == EXCHANGE_READING ? read_request(exchange) : write_reply(exchange)))
        destroy(exchange);
    return 0;
}

static void make_room(struct tcp_port *port)
{
    struct exchange *all[EXCHANGES_MAX], *each = NULL;
    const char *hosts[EXCHANGES_MAX];
    int count = 0;
    TAILQ_FOREACH (each, &port->exchanges, link) {
        all[count] = each;
        hosts[count++] = each->peer.host;
    }
    if (count == EXCHANGES_MAX)
        destroy(all[choose_stranger_to_drop(hosts, count)]);
}

static void on_accepted(void *data, int fd)
{
    struct tcp_port *port = data;
    sd_event *loop = sd_event_source_get_event(port->listener->source);
    make_room(port);
    struct exchange *exchange = NEW(struct exchange);
    exchange->port = port;
    exchange->peer = socket_peer_address(fd);
    exchange->local = socket_own_address(fd);
    TAILQ_INSERT_TAIL(&port->exchanges, exchange, link);
    timer_init(&exchange->deadline, loop, destroy, exchange);
    timer_start(&exchange->deadline, PATIENCE);
    exchange->tls = port->tls ? SSL_new(port->tls) : NULL;
    if ((port->tls && (!exchange->tls || !SSL_set_fd(exchange->tls, fd))) ||
        sd_event_add_io(loop, &exchange->source, fd, EPOLLIN, on_ready, exchange) < 0) {
        close(fd);
        destroy(exchange);
        return;
    }
    sd_event_source_set_io_fd_own(exchange->source, true);
    sd_event_source_set_priority(exchange->source, AFTER_THE_STREAMS);
    if (exchange->tls)
        SSL_set_accept_state(exchange->tls);
}

bool tcp_port_open(struct tcp_port *port, sd_event *loop, const struct address *address,
                   struct error *error)
{
    TAILQ_INIT(&port->exchanges);
    port->listener = listener_create(loop, address, "moonlight", NULL, on_accepted, port, error);
    if (port->listener)
        sd_event_source_set_priority(port->listener->source, AFTER_THE_STREAMS);
    return port->listener != NULL;
}

void tcp_port_close(struct tcp_port *port)
{
    for (struct exchange *each = TAILQ_FIRST(&port->exchanges), *next; each; each = next) {
        next = TAILQ_NEXT(each, link);
        destroy(each);
    }
    listener_destroy(port->listener);
    port->listener = NULL;
}

void exchange_reply(struct exchange *exchange, void *reply, size_t size)
{
    exchange->state = EXCHANGE_WRITING;
    exchange->reply = reply;
    exchange->reply_size = size;
    sd_event_source_set_io_events(exchange->source, EPOLLOUT);
    timer_start(&exchange->deadline, PATIENCE);
}

void exchange_hold(struct exchange *exchange, int64_t patience)
{
    exchange->state = EXCHANGE_HELD;
    timer_start(&exchange->deadline, patience);
}
