#include "daemon/web/http/connections.h"

#include <errno.h>
#include <fcntl.h>

#include "base/text.h"
#include "daemon/net/listener.h"
#include "daemon/net/socket.h"
#include "daemon/web/http/http.h"
#include "daemon/web/viewer/viewer.h"

#define HELLO_PATIENCE (5 * SECOND)
// For TLS, a request and its response.
#define HTTP_PATIENCE (10 * SECOND)
#define LINGER (5 * SECOND)

struct connection {
    struct connections *all;
    struct lws *socket; // NULL while it lingers
    peer_name address;
    int64_t deadline; // while it is a stranger's
    struct http http;
    struct viewer *viewer; // once it is a WebSocket
    int kept;              // a copy of the descriptor, from the close frame on, or -1
};

// A viewer that is being closed has no client any more, and so counts as a stranger again.
static bool is_stranger(const struct connection *connection)
{
    return connection->viewer ? !connection->viewer->client : !http_is_download(&connection->http);
}

static void let_library_go(struct connection *connection)
{
    viewer_destroy(connection->viewer);
    http_finish(&connection->http);
    lws_set_opaque_user_data(connection->socket, NULL);
    connection->viewer = NULL;
    connection->socket = NULL;
}

static void destroy(struct connection *connection)
{
    struct connections *all = connection->all;
    int kept = 0;
    for (int i = 0; i < all->count; i++) {
        if (all->list[i] != connection)
            all->list[kept++] = all->list[i];
    }
    all->count = kept;
    if (connection->socket)
        let_library_go(connection);
    close_fd(&connection->kept);
    free(connection);
}

// The library closes a socket right after the close frame. What the peer sends meanwhile would be
// answered with a reset, and a browser then reports a lost connection in place of the frame's code.
static void linger(struct connection *connection)
{
    let_library_go(connection);
    shutdown(connection->kept, SHUT_WR);
    connection->deadline = clock_now() + LINGER;
}

static bool has_peer_closed(int fd)
{
    char unread[16 << 10];
    ssize_t size = recv(fd, unread, sizeof unread, MSG_DONTWAIT);
    return size == 0 || (size < 0 && errno != EAGAIN);
}

// Not from one of the library's callbacks.
static void cut_off(struct connection *connection)
{
    struct lws *socket = connection->socket;
    destroy(connection);
    if (!socket)
        return;
    shutdown(lws_get_socket_fd(socket), SHUT_RDWR); // or it would wait to send what is left
    lws_set_timeout(socket, PENDING_TIMEOUT_USER_OK, LWS_TO_KILL_SYNC);
}

static void make_room(struct connections *all)
{
    struct connection *strangers[CONNECTIONS_MAX];
    const char *hosts[CONNECTIONS_MAX];
    int count = 0;
    for (int i = 0; i < all->count; i++) {
        if (is_stranger(all->list[i])) {
            strangers[count] = all->list[i];
            hosts[count++] = all->list[i]->address;
        }
    }
    if (count >= STRANGERS_MAX)
        cut_off(strangers[choose_stranger_to_drop(hosts, count)]);
}

void connections_adopt(struct connections *all, struct lws_vhost *vhost, int fd)
{
    make_room(all);
    struct lws *socket = lws_adopt_socket_vhost(vhost, fd); // closes it on failure
    if (!socket)
        return;
    struct connection *connection = NEW(struct connection);
    *connection = (struct connection){all, socket, .deadline = clock_now() + HTTP_PATIENCE,
                                      .http = {all->site, socket, connection->address}, .kept = -1};
    TEXT_COPY(connection->address, socket_peer_address(fd).host);
    all->list[all->count++] = connection;
    lws_set_opaque_user_data(socket, connection);
}

void connections_tend(struct connections *all)
{
    int64_t now = clock_now();
    for (int i = all->count - 1; i >= 0; i--) {
        struct connection *connection = all->list[i];
        if (!connection->socket) {
            if (now >= connection->deadline || has_peer_closed(connection->kept))
                destroy(connection);
        } else if (!is_stranger(connection)) {
            if (connection->viewer)
                viewer_tend(connection->viewer, now);
            connection->deadline = now + HELLO_PATIENCE;
        } else if (now >= connection->deadline + (connection->viewer ? HELLO_PATIENCE : 0)) {
            cut_off(connection);
        } else if (now >= connection->deadline) {
            channel_close(&connection->viewer->channel, CLOSE_TOO_SLOW, "no hello came in time");
        }
    }
}

bool connections_say_goodbye(struct connections *all)
{
    bool any = false;
    for (int i = all->count - 1; i >= 0; i--) {
        if (!all->list[i]->viewer) {
            cut_off(all->list[i]); // what its request would read may be gone already
        } else {
            channel_close(&all->list[i]->viewer->channel, CLOSE_GOING_AWAY,
                          "the server is stopping");
            any = true;
        }
    }
    return any;
}

static bool write_response(struct connection *connection)
{
    enum http_progress progress = http_write(&connection->http);
    if (progress == HTTP_READY_FOR_MORE)
        connection->deadline = clock_now() + HTTP_PATIENCE;
    return progress != HTTP_ENDED;
}

static bool write_message(struct connection *connection)
{
    if (viewer_write(connection->viewer))
        return true;
    if (connection->kept < 0)
        connection->kept = fcntl(lws_get_socket_fd(connection->socket), F_DUPFD_CLOEXEC, 0);
    return false;
}

int connections_callback(struct lws *socket, enum lws_callback_reasons reason, UNUSED void *session,
                         void *in, size_t size)
{
    struct connection *connection = socket ? lws_get_opaque_user_data(socket) : NULL;
    if (!connection)
        return 0;
    switch (reason) {
    case LWS_CALLBACK_HTTP:
        http_begin(&connection->http, in);
        return 0;
    case LWS_CALLBACK_HTTP_WRITEABLE:
        return write_response(connection) ? 0 : -1;
    case LWS_CALLBACK_HTTP_CONFIRM_UPGRADE:
        return http_allow_upgrade(&connection->http, in) ? 0 : -1;
    case LWS_CALLBACK_ESTABLISHED:
        connection->viewer = viewer_create(connection->all->site, socket, connection->address);
        connection->deadline = clock_now() + HELLO_PATIENCE;
        return 0;
    case LWS_CALLBACK_RECEIVE:
        viewer_receive(connection->viewer, in, size);
        return 0;
    case LWS_CALLBACK_RECEIVE_PONG:
        viewer_receive_pong(connection->viewer, size);
        return 0;
    case LWS_CALLBACK_SERVER_WRITEABLE:
        return write_message(connection) ? 0 : -1;
    case LWS_CALLBACK_WSI_DESTROY:
        if (connection->kept >= 0)
            linger(connection);
        else
            destroy(connection);
        return 0;
    default:
        return 0;
    }
}
