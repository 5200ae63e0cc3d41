#include "daemon/web/listener.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>

#include "base/accept.h"
#include "base/text.h"
#include "config/address.h"

static void set_option(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

static int on_connection(sd_event_source *source, UNUSED int socket, UNUSED uint32_t events,
                         void *data)
{
    struct listener *listener = data;
    int fd = accept_from(source);
    if (fd >= 0) {
        set_option(fd, IPPROTO_TCP, TCP_NODELAY, true);
        listener->accepted(listener->data, fd);
    }
    return 0;
}

// Returns -1 with errno set.
static int open_socket(const struct address *address)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                                   .ai_socktype = SOCK_STREAM};
    struct addrinfo *found = NULL;
    char port[12];
    snprintf(port, sizeof port, "%d", address->port);
    if (getaddrinfo(address->host, port, &hints, &found) != 0) {
        errno = EADDRNOTAVAIL;
        return -1;
    }
    int fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0) {
        set_option(fd, SOL_SOCKET, SO_REUSEADDR, true); // a restart need not wait for old sockets
        if (found->ai_family == AF_INET6)
            set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, false);
        if (bind(fd, found->ai_addr, found->ai_addrlen) < 0 || listen(fd, SOMAXCONN) < 0)
            close_fd(&fd);
    }
    freeaddrinfo(found);
    return fd;
}

// A socket that has been shut down stops listening, but keeps its address for listening again.
static int open_in_place_of(const struct address *address, struct listener *old)
{
    int old_fd = sd_event_source_get_io_fd(old->source);
    shutdown(old_fd, SHUT_RD);
    int fd = open_socket(address), cause = errno;
    if (fd < 0)
        listen(old_fd, SOMAXCONN);
    errno = cause;
    return fd;
}

static const char *remedy_for(int cause)
{
    switch (cause) {
    case EADDRINUSE:
        return "; another program or punktd has this port: choose another in [web] listen";
    case EADDRNOTAVAIL:
        return "; this machine has no such address: [web] listen = 0.0.0.0 takes all that it has";
    case EACCES:
        return "; choose a port above 1023 in [web] listen";
    default:
        return "";
    }
}

static int port_of(int fd)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } name = {0};
    getsockname(fd, &name.any, &(socklen_t){sizeof name});
    return ntohs(name.any.sa_family == AF_INET ? name.v4.sin_port : name.v6.sin6_port);
}

struct listener *listener_create(sd_event *loop, const struct address *address,
                                 struct listener *old, void (*accepted)(void *data, int fd),
                                 void *data, struct error *error)
{
    struct listener *listener = NEW(struct listener);
    *listener = (struct listener){NULL, *address, accepted, data};
    int fd = old && old->bound.port == address->port ? open_in_place_of(address, old)
                                                     : open_socket(address);
    int cause =
        fd < 0 ? errno
               : -sd_event_add_io(loop, &listener->source, fd, EPOLLIN, on_connection, listener);
    if (!listener->source) {
        error_set(error, "cannot listen on %s: %s%s", address_text(address).text, strerror(cause),
                  remedy_for(cause));
        close_fd(&fd);
        free(listener);
        return NULL;
    }
    sd_event_source_set_io_fd_own(listener->source, true);
    listener->bound.port = port_of(fd);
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
