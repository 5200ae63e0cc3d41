#include "engine/share/protocol.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>
#include <sys/socket.h>

static_assert(sizeof(struct share_header) == 16, "the documented layout");
static_assert(sizeof(struct share_frame) == 136, "the documented layout");

enum {
    SEND_FLAGS = MSG_DONTWAIT | MSG_NOSIGNAL
};

static bool read_header(const void *message, size_t size, struct share_header *header,
                        struct error *error)
{
    if (size != sizeof *header)
        return fail(error, "a reader's message must be the first %zu bytes of a frame's",
                    sizeof *header);
    memcpy(header, message, sizeof *header);
    if (header->version != SHARE_VERSION)
        return fail(error, "the reader speaks version %u of the protocol, and punktd version %d",
                    header->version, SHARE_VERSION);
    return header->type == SHARE_FRAME ||
           fail(error, "a reader cannot send a message of type %u", header->type);
}

enum share_request share_parse(const void *message, size_t size, uint32_t engine, uint64_t leased,
                               struct error *error)
{
    struct share_header header;
    if (!read_header(message, size, &header, error))
        return REQUEST_NONSENSE;
    if (header.engine && header.engine != engine)
        return REQUEST_OUTDATED;
    if (header.engine && leased && header.number == leased)
        return REQUEST_RELEASE;
    error_set(error, "the reader gave back frame %" PRIu64 ", which it does not have",
              header.number);
    return REQUEST_NONSENSE;
}

bool share_send_frame(int socket, const struct share_frame *frame)
{
    return send(socket, frame, sizeof *frame, SEND_FLAGS) == sizeof *frame;
}

void share_send_end(int socket, const char *reason)
{
    struct share_header header = {SHARE_VERSION, SHARE_END};
    struct iovec parts[] = {{&header, sizeof header}, {(void *)reason, strlen(reason)}};
    sendmsg(socket, &(struct msghdr){.msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts)},
            SEND_FLAGS);
    shutdown(socket, SHUT_WR);
}

void share_hang_up(int socket, const char *reason)
{
    if (reason)
        share_send_end(socket, reason);
    shutdown(socket, SHUT_RDWR);
    // Closing it with messages unread would put an error before the reason. No more can come now.
    while (recv(socket, &(char){0}, 1, MSG_DONTWAIT) > 0) {
    }
}
