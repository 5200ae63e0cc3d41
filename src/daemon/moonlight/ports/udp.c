#include "daemon/moonlight/ports/udp.h"

#include <errno.h>
#include <netinet/udp.h>

#include "daemon/net/socket.h"

enum {
    DATAGRAM_MAX = 4096,
    SEND_BUFFER = 4 << 20 // as far as the system allows
};

union ancillary {
    struct cmsghdr aligned;
    uint8_t bytes[CMSG_SPACE(sizeof(struct in6_pktinfo)) + 2 * CMSG_SPACE(sizeof(int))];
};

static int on_datagram(UNUSED sd_event_source *source, int fd, UNUSED uint32_t events, void *data)
{
    struct udp_path path = {.port = data};
    uint8_t bytes[DATAGRAM_MAX];
    union ancillary ancillary;
    struct msghdr message = {.msg_name = &path.peer,
                             .msg_namelen = sizeof path.peer,
                             .msg_iov = &(struct iovec){bytes, sizeof bytes},
                             .msg_iovlen = 1,
                             .msg_control = &ancillary,
                             .msg_controllen = sizeof ancillary};
    ssize_t size = recvmsg(fd, &message, 0);
    const struct cmsghdr *info = size > 0 ? CMSG_FIRSTHDR(&message) : NULL;
    if (!info || (message.msg_flags & MSG_TRUNC))
        return 0;
    // The route chooses the interface.
    if (path.peer.any.sa_family == AF_INET) {
        memcpy(&path.local.v4, CMSG_DATA(info), sizeof path.local.v4);
        path.local.v4.ipi_ifindex = 0;
    } else {
        memcpy(&path.local.v6, CMSG_DATA(info), sizeof path.local.v6);
        path.local.v6.ipi6_ifindex = path.peer.v6.sin6_scope_id;
    }
    path.port->received(path.port->data, bytes, size, &path);
    return 0;
}

bool udp_port_open(struct udp_port *port, sd_event *loop, const struct address *address,
                   struct error *error)
{
    int fd = socket_open(address, SOCK_DGRAM);
    int cause =
        fd < 0 ? errno : -sd_event_add_io(loop, &port->source, fd, EPOLLIN, on_datagram, port);
    if (!port->source) {
        socket_explain(address, "moonlight", cause, error);
        close_fd(&fd);
        return false;
    }
    sd_event_source_set_io_fd_own(port->source, true);
    socket_set(fd, SOL_SOCKET, SO_SNDBUF, SEND_BUFFER);
    if (strchr(address->host, ':'))
        socket_set(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, true);
    else
        socket_set(fd, IPPROTO_IP, IP_PKTINFO, true);
    return true;
}

void udp_port_close(struct udp_port *port)
{
    port->source = sd_event_source_disable_unref(port->source);
}

static socklen_t peer_size(const struct udp_path *path)
{
    return path->peer.any.sa_family == AF_INET ? sizeof path->peer.v4 : sizeof path->peer.v6;
}

bool udp_same_peer(const struct udp_path *a, const struct udp_path *b)
{
    return a->port == b->port && memcmp(&a->peer.any, &b->peer.any, peer_size(a)) == 0;
}

static void add_ancillary(struct msghdr *message, int level, int type, const void *value,
                          size_t size)
{
    struct cmsghdr *header = (void *)((uint8_t *)message->msg_control + message->msg_controllen);
    *header = (struct cmsghdr){.cmsg_len = CMSG_LEN(size), .cmsg_level = level, .cmsg_type = type};
    memcpy(CMSG_DATA(header), value, size);
    message->msg_controllen += CMSG_SPACE(size);
}

static struct msghdr message_for(struct udp_path *path, union ancillary *ancillary)
{
    struct msghdr message = {.msg_name = &path->peer,
                             .msg_namelen = peer_size(path),
                             .msg_iovlen = 1,
                             .msg_control = ancillary};
    bool is_v4 = path->peer.any.sa_family == AF_INET;
    if (is_v4)
        add_ancillary(&message, IPPROTO_IP, IP_PKTINFO, &path->local.v4, sizeof path->local.v4);
    else
        add_ancillary(&message, IPPROTO_IPV6, IPV6_PKTINFO, &path->local.v6, sizeof path->local.v6);
    if (is_v4 || IN6_IS_ADDR_V4MAPPED(&path->peer.v6.sin6_addr))
        add_ancillary(&message, IPPROTO_IP, IP_TOS, &path->traffic_class, sizeof(int));
    else
        add_ancillary(&message, IPPROTO_IPV6, IPV6_TCLASS, &path->traffic_class, sizeof(int));
    return message;
}

int udp_send(struct udp_path *path, const void *datagrams, size_t size, int count)
{
    if (!path->port || !path->port->source)
        return count;
    int fd = sd_event_source_get_io_fd(path->port->source);
    union ancillary ancillary = {.bytes = {0}};
    struct msghdr message = message_for(path, &ancillary);
    if (count > 1 && !path->cannot_segment) {
        struct msghdr whole = message;
        whole.msg_iov = &(struct iovec){(void *)datagrams, size * count};
        add_ancillary(&whole, SOL_UDP, UDP_SEGMENT, &(uint16_t){size}, sizeof(uint16_t));
        if (sendmsg(fd, &whole, 0) >= 0)
            return count;
        // As over IPsec, or where each datagram has to be cut into fragments.
        path->cannot_segment = errno == EIO || errno == EINVAL || errno == EMSGSIZE;
        if (!path->cannot_segment)
            return errno == EAGAIN ? 0 : count;
    }
    struct mmsghdr messages[BATCH_MAX];
    struct iovec parts[BATCH_MAX];
    for (int i = 0; i < count; i++) {
        parts[i] = (struct iovec){(uint8_t *)datagrams + i * size, size};
        messages[i] = (struct mmsghdr){message};
        messages[i].msg_hdr.msg_iov = &parts[i];
    }
    int sent = sendmmsg(fd, messages, count, 0);
    return sent >= 0 ? sent : errno == EAGAIN ? 0 : count;
}
