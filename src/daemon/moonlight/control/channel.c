#include "daemon/moonlight/control/channel.h"

#include <enet/enet.h>
#include <limits.h>
#include <string.h>

#include "base/bytes.h"
#include "base/clock.h"

enum {
    CHANNELS = 48,
    WAITING_MAX = 1 << 20, // bytes of memory for packets that have come out of order
    // An encrypted packet's kind, length and counter, and within it a message's type and length.
    KIND_ENCRYPTED = 1,
    OUTER_HEADER = 8,
    INNER_HEADER = 4,
    // ENet's channels share one counter and overtake each other, by as many messages as a mouse
    // sends while one is sent again and again.
    WINDOW = 1 << 16
};

struct control_channel {
    struct cipher *cipher;
    const struct control_channel_events *events;
    void *data;

    ENetHost *host;
    ENetPeer *peer; // NULL: it is not connected
    int socket;     // the other end of the host's

    uint64_t next_counter; // above all that have come
    uint8_t seen[WINDOW / 8];
};

bool control_channel_read_connect(const uint8_t *datagram, size_t size, uint32_t *number)
{
    const size_t start = sizeof(ENetProtocolHeader); // with the time, as the command is reliable
    if (size < start + sizeof(ENetProtocolConnect) ||
        !(get_be(datagram, 2) & ENET_PROTOCOL_HEADER_FLAG_SENT_TIME) ||
        (datagram[start] & ENET_PROTOCOL_COMMAND_MASK) != ENET_PROTOCOL_COMMAND_CONNECT)
        return false;
    *number = (uint32_t)get_be(datagram + start + offsetof(ENetProtocolConnect, data), 4);
    return true;
}

// A socket pair has no addresses, and ENet wants a peer's to stay the same.
static int give_address(ENetHost *host, UNUSED ENetEvent *event)
{
    host->receivedAddress = (ENetAddress){.host = 1, .port = 1};
    return 0;
}

struct control_channel *control_channel_create(struct cipher *cipher,
                                               const struct control_channel_events *events,
                                               void *data)
{
    int ends[2];
    ENetHost *host = enet_host_create(NULL, 1, CHANNELS, 0, 0);
    if (!host || socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends) < 0) {
        enet_host_destroy(host);
        return NULL;
    }
    enet_socket_destroy(host->socket);
    host->socket = ends[0];
    host->intercept = give_address;
    host->maximumPacketSize = CONTROL_PACKET_MAX;
    host->maximumWaitingData = WAITING_MAX;
    struct control_channel *channel = NEW(struct control_channel);
    *channel = (struct control_channel){cipher, events, data, host, .socket = ends[1]};
    return channel;
}

void control_channel_destroy(struct control_channel *channel)
{
    if (!channel)
        return;
    enet_host_destroy(channel->host);
    close(channel->socket);
    free(channel);
}

static void pass_datagrams_on(struct control_channel *channel)
{
    uint8_t datagram[ENET_PROTOCOL_MAXIMUM_MTU];
    for (ssize_t size; (size = recv(channel->socket, datagram, sizeof datagram, 0)) > 0;)
        channel->events->send(channel->data, datagram, size);
}

static bool is_new(struct control_channel *channel, uint64_t counter)
{
    if (counter + WINDOW < channel->next_counter)
        return false;
    if (counter >= channel->next_counter + WINDOW)
        channel->next_counter = counter + 1 - WINDOW;
    for (uint64_t *next = &channel->next_counter; *next <= counter; ++*next)
        channel->seen[*next % WINDOW / 8] &= ~(1U << *next % 8);
    uint8_t *byte = &channel->seen[counter % WINDOW / 8], bit = 1U << counter % 8;
    bool was_seen = *byte & bit;
    *byte |= bit;
    return !was_seen;
}

static bool open_packet(struct control_channel *channel, const uint8_t *packet, size_t size,
                        struct error *error)
{
    uint8_t iv[IV_SIZE], plain[CONTROL_PACKET_MAX];
    if (size < OUTER_HEADER + TAG_SIZE + INNER_HEADER || size > sizeof plain ||
        get_le(packet, 2) != KIND_ENCRYPTED || get_le(packet + 2, 2) != size - 4)
        return fail(error, "a control message is not an encrypted one");
    uint64_t counter = get_le(packet + 4, 4);
    size -= OUTER_HEADER + TAG_SIZE;
    cipher_make_iv(iv, counter, "CC");
    if (!cipher_open(channel->cipher, iv, packet + OUTER_HEADER, size, plain))
        return fail(error, "a control message does not decrypt");
    if (get_le(plain + 2, 2) != size - INNER_HEADER)
        return fail(error, "a control message has another length than it says");
    if (is_new(channel, counter))
        channel->events->message(channel->data, get_le(plain, 2), plain + INNER_HEADER,
                                 size - INNER_HEADER);
    return true;
}

static size_t memory_of(ENetList *commands)
{
    size_t bytes = 0;
    for (ENetListIterator each = enet_list_begin(commands); each != enet_list_end(commands);
         each = enet_list_next(each)) {
        const ENetIncomingCommand *command = (const ENetIncomingCommand *)each;
        bytes += sizeof *command + sizeof *command->packet + command->packet->dataLength +
                 command->fragmentCount / CHAR_BIT;
    }
    return bytes;
}

// libenet up to 1.3.18 goes on counting the unreliable packets that it has dropped, until it takes
// nothing more. Nor does it count what it keeps beside a packet. All that is due has been received.
static bool recount_waiting(ENetPeer *peer, struct error *error)
{
    peer->totalWaitingData = 0;
    for (size_t i = 0; i < peer->channelCount; i++)
        peer->totalWaitingData += memory_of(&peer->channels[i].incomingReliableCommands) +
                                  memory_of(&peer->channels[i].incomingUnreliableCommands);
    return peer->totalWaitingData < WAITING_MAX ||
           fail(error, "too many control messages wait for one that is missing");
}

static bool service(struct control_channel *channel, struct error *error)
{
    bool goes_on = true;
    error->text[0] = '\0';
    for (ENetEvent event; goes_on && enet_host_service(channel->host, &event, 0) > 0;) {
        if (event.type == ENET_EVENT_TYPE_RECEIVE) {
            goes_on = open_packet(channel, event.packet->data, event.packet->dataLength, error);
            enet_packet_destroy(event.packet);
        } else {
            goes_on = event.type == ENET_EVENT_TYPE_CONNECT;
            channel->peer = goes_on ? event.peer : NULL;
            // ENet would give up after 5 s, while a client waits for its Wi-Fi twice as long.
            enet_peer_timeout(event.peer, 0, ENET_PEER_TIMEOUT_MAXIMUM, ENET_PEER_TIMEOUT_MAXIMUM);
        }
    }
    pass_datagrams_on(channel);
    return goes_on && (!channel->peer || recount_waiting(channel->peer, error));
}

bool control_channel_receive(struct control_channel *channel, const uint8_t *datagram, size_t size,
                             struct error *error)
{
    send(channel->socket, datagram, size, MSG_NOSIGNAL);
    return service(channel, error);
}

bool control_channel_tend(struct control_channel *channel, struct error *error)
{
    if (channel->peer && enet_list_empty(&channel->peer->sentReliableCommands))
        enet_peer_ping(channel->peer);
    return service(channel, error);
}

void control_channel_send(struct control_channel *channel, unsigned type, const void *body,
                          size_t size)
{
    uint8_t iv[IV_SIZE], plain[CONTROL_PACKET_MAX];
    size_t whole = OUTER_HEADER + TAG_SIZE + INNER_HEADER + size;
    ENetPacket *packet =
        channel->peer ? enet_packet_create(NULL, whole, ENET_PACKET_FLAG_RELIABLE) : NULL;
    if (!packet)
        return;
    uint32_t counter = cipher_next_counter();
    put_le(plain, 2, type);
    put_le(plain + 2, 2, size);
    memcpy(plain + INNER_HEADER, body, size);
    put_le(packet->data, 2, KIND_ENCRYPTED);
    put_le(packet->data + 2, 2, whole - 4);
    put_le(packet->data + 4, 4, counter);
    cipher_make_iv(iv, counter, "HC");
    cipher_seal(channel->cipher, iv, plain, INNER_HEADER + size, packet->data + OUTER_HEADER);
    if (enet_peer_send(channel->peer, 0, packet) < 0)
        enet_packet_destroy(packet);
    enet_host_flush(channel->host);
    pass_datagrams_on(channel);
}

int64_t control_channel_round_trip(const struct control_channel *channel)
{
    return channel->peer ? channel->peer->roundTripTime * MILLISECOND : 0;
}
