#include "daemon/net/socket.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <string.h>

#include "base/text.h"
#include "config/address.h"

void socket_set(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

int socket_open(const struct address *address, int type)
{
    const struct addrinfo hints = {.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV,
                                   .ai_socktype = type};
    struct addrinfo *found = NULL;
    char port[12];
    snprintf(port, sizeof port, "%d", address->port);
    if (getaddrinfo(address->host, port, &hints, &found) != 0) {
        errno = EADDRNOTAVAIL;
        return -1;
    }
    bool is_stream = type == SOCK_STREAM;
    int fd = socket(found->ai_family, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0) {
        socket_set(fd, SOL_SOCKET, SO_REUSEADDR, is_stream); // a restart need not wait for old ones
        if (found->ai_family == AF_INET6)
            socket_set(fd, IPPROTO_IPV6, IPV6_V6ONLY, false);
        if (bind(fd, found->ai_addr, found->ai_addrlen) < 0 ||
            (is_stream && listen(fd, SOMAXCONN) < 0))
            close_fd(&fd);
    }
    freeaddrinfo(found);
    return fd;
}

void socket_explain(const struct address *address, const char *section, int cause,
                    struct error *error)
{
    error_set(error, "cannot listen on %s: %s", address_text(address).text, strerror(cause));
    if (cause == EADDRINUSE)
        error_set(error,
                  "%s; another program or punktd has this port: choose another in [%s] listen",
                  error->text, section);
    else if (cause == EADDRNOTAVAIL)
        error_set(
            error,
            "%s; this machine has no such address: [%s] listen = 0.0.0.0 takes all that it has",
            error->text, section);
    else if (cause == EACCES)
        error_set(error, "%s; choose a port above 1023 in [%s] listen", error->text, section);
}

static struct address address_of(int fd, bool is_peer)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } name = {.v6 = {0}};
    socklen_t size = sizeof name;
    struct address address = {"unknown"};
    if ((is_peer ? getpeername(fd, &name.any, &size) : getsockname(fd, &name.any, &size)) < 0)
        return address;
    const struct in6_addr *v6 = &name.v6.sin6_addr;
    address.port = ntohs(name.v4.sin_port); // in the same place in both
    if (name.any.sa_family == AF_INET)
        inet_ntop(AF_INET, &name.v4.sin_addr, address.host, sizeof address.host);
    else if (IN6_IS_ADDR_V4MAPPED(v6))
        inet_ntop(AF_INET, &v6->s6_addr32[3], address.host, sizeof address.host);
    else
        inet_ntop(AF_INET6, v6, address.host, sizeof address.host);
    return address;
}

struct address socket_own_address(int fd)
{
    return address_of(fd, false);
}

struct address socket_peer_address(int fd)
{
    return address_of(fd, true);
}

int interface_with_address(const char *host)
{
    struct ifaddrs *all = NULL;
    int index = 0;
    getifaddrs(&all);
    for (const struct ifaddrs *each = all; each; each = each->ifa_next) {
        int family = each->ifa_addr ? each->ifa_addr->sa_family : AF_UNSPEC;
        struct in6_addr wanted;
        if (!each->ifa_addr || inet_pton(family, host, &wanted) != 1)
            continue;
        if (family == AF_INET
                ? !memcmp(&((struct sockaddr_in *)each->ifa_addr)->sin_addr, &wanted, 4)
                : !memcmp(&((struct sockaddr_in6 *)each->ifa_addr)->sin6_addr, &wanted, 16))
            index = (int)if_nametoindex(each->ifa_name);
    }
    freeifaddrs(all);
    return index;
}
