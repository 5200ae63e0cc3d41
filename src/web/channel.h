// A WebSocket as whole messages: it gathers those that come, within the limits, and queues those
// that go. On the server's thread.
#pragma once

#include "web/wire.h"

enum {
    OUTBOX_MAX = 1024
};

// What may still be spent of something that is earned at a steady rate.
struct allowance {
    double spent;
    int64_t time;
};

struct channel {
    struct lws *socket;
    enum close_code close_code; // 0 while it is open
    char close_reason[120];

    uint8_t *inbox;
    size_t inbox_size, inbox_capacity;
    bool is_binary;
    int64_t began; // when the first part of the message came; 0 between messages
    int64_t last_heard;
    struct allowance messages, clipboard_bytes;

    struct letter *outbox[OUTBOX_MAX];
    unsigned queued, written;
    uint32_t frames_written;
};

void channel_init(struct channel *channel, struct lws *socket);
void channel_finish(struct channel *channel);

// Takes a part of a message. With the last it returns true and the message, which is valid until
// the next call. Whatever breaks a rule closes the channel; so does binary, unless `is_trusted`.
bool channel_receive(struct channel *channel, const void *part, size_t size, bool is_trusted,
                     struct message *message);

// Counts a message against the limit on their rate.
bool channel_count_message(struct channel *channel);

// Closes it if it has been silent, or in the middle of a message, for too long.
void channel_check_patience(struct channel *channel, int64_t now);

// It holds the letter until it is written. One that does not fit closes the channel.
void channel_send(struct channel *channel, struct letter *letter);
void channel_send_json(struct channel *channel, json_t *message); // takes the reference

// Takes back the letters of this kind that still wait.
void channel_withdraw(struct channel *channel, enum letter_kind kind);

static inline unsigned channel_backlog(const struct channel *channel)
{
    return channel->queued - channel->written;
}

// Nothing more is read or sent, but for the close frame. Only the first call counts.
void channel_close(struct channel *channel, enum close_code code, const char *reason);

// The socket has room. Returns false when the connection is to end.
bool channel_write(struct channel *channel, struct exchange *exchange, uint64_t *bytes_sent);
