#include "daemon/net/listener.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>

#include "base/accept.h"
#include "base/text.h"
#include "config/address.h"
#include "daemon/net/socket.h"

static int on_connection(sd_event_source *source, UNUSED int socket, UNUSED uint32_t events,
                         void *data)
{
    struct listener *listener = data;
    int fd = accept_from(source);
    if (fd >= 0) {
        socket_set(fd, IPPROTO_TCP, TCP_NODELAY, true);
        // The usual congestion control takes Wi-Fi's losses for a full link. Not every kernel lets
        // users choose.
        setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "bbr", strlen("bbr"));
        listener->accepted(listener->data, fd);
    }
    return 0;
}

// A socket that has been shut down stops listening, but keeps its address for listening again.
static int open_in_place_of(const struct address *address, struct listener *old)
{
    int old_fd = sd_event_source_get_io_fd(old->source);
    shutdown(old_fd, SHUT_RD);
    int fd = socket_open(address, SOCK_STREAM), cause = errno;
    if (fd < 0)
        listen(old_fd, SOMAXCONN);
    errno = cause;
    return fd;
}

struct listener *listener_create(sd_event *loop, const struct address *address, const char *section,
                                 struct listener *old, void (*accepted)(void *data, int fd),
                                 void *data, struct error *error)
{
    struct listener *listener = NEW(struct listener);
    *listener = (struct listener){NULL, *address, accepted, data};
    int fd = old && old->bound.port == address->port ? open_in_place_of(address, old)
                                                     : socket_open(address, SOCK_STREAM);
    int cause =
        fd < 0 ? errno
               : -sd_event_add_io(loop, &listener->source, fd, EPOLLIN, on_connection, listener);
    if (!listener->source) {
        socket_explain(address, section, cause, error);
        close_fd(&fd);
        free(listener);
        return NULL;
    }
    sd_event_source_set_io_fd_own(listener->source, true);
    listener->bound.port = socket_own_address(fd).port;
    return listener;
}

void listener_destroy(struct listener *listener)
{
    if (listener)
        sd_event_source_disable_unref(listener->source);
    free(listener);
}

static bool leads_outside(const struct ifaddrs *interface)
{
    return interface->ifa_addr && interface->ifa_addr->sa_family == AF_INET &&
           (interface->ifa_flags & (IFF_RUNNING | IFF_LOOPBACK)) == IFF_RUNNING;
}

struct address listener_public_address(const struct listener *listener)
{
    struct address address = listener->bound;
    if (!address_is_wildcard(&address))
        return address;
    TEXT_COPY(address.host, "127.0.0.1");
    struct ifaddrs *interfaces = NULL;
    if (getifaddrs(&interfaces) < 0)
        return address;
    const struct ifaddrs *found = interfaces;
    while (found && !leads_outside(found))
        found = found->ifa_next;
    if (found)
        getnameinfo(found->ifa_addr, sizeof(struct sockaddr_in), address.host, sizeof address.host,
                    NULL, 0, NI_NUMERICHOST);
    freeifaddrs(interfaces);
    return address;
}

int choose_stranger_to_drop(const char *const *hosts, int count)
{
    int chosen = 0, most = 0;
    for (int i = 0; i + most < count; i++) {
        int same = 0;
        for (int j = i; j < count; j++)
            same += strcmp(hosts[i], hosts[j]) == 0;
        chosen = same > most ? i : chosen;
        most = max_int(most, same);
    }
    return chosen;
}
