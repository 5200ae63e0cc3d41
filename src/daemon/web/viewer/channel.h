// A WebSocket as whole messages: it gathers those that come, within the limits, and queues those
// that go.
#pragma once

#include "base/queue.h"
#include "daemon/web/viewer/message.h"

enum close_code {
    CLOSE_GOING_AWAY = 1001,
    CLOSE_MALFORMED = 1008,
    CLOSE_TOO_LARGE = 1009,
    CLOSE_WRONG_TOKEN = 4001,
    CLOSE_ROTATED = 4002,
    CLOSE_FULL = 4003,
    CLOSE_TOO_SLOW = 4004,
    CLOSE_REVOKED = 4005,
    CLOSE_EXPIRED = 4006,
    CLOSE_TOO_EARLY = 4007,
};

// A message on its way out.
struct outgoing {
    struct queue_item item;
    enum outgoing_kind {
        OUTGOING_TEXT,
        OUTGOING_VIDEO,
        OUTGOING_SOUND,
        OUTGOING_CURSOR,
        OUTGOING_PING, // WebSocket's own
        OUTGOING_CLIPBOARD,
        OUTGOING_CLIPBOARD_NOTE, // text
    } kind;
    int64_t encoded; // a frame's, or 0
    uint8_t *bytes;  // with the room before them that libwebsockets writes a frame's header into
    size_t size;
};

// The bytes are `header_size` zeros and then a copy of `body`. Freed with free().
struct outgoing *outgoing_create(enum outgoing_kind kind, size_t header_size, const void *body,
                                 size_t body_size);
struct outgoing *outgoing_from_json(enum outgoing_kind kind, json_t *object); // takes the reference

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
    int64_t bulk_until; // a clip may hold up all other messages until then
    struct allowance messages, clipboard_bytes, clip_bytes;

    struct queue outbox;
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

// Takes the message. One that does not fit closes the channel.
void channel_send(struct channel *channel, struct outgoing *message);

// As text. Takes the reference.
void channel_send_json(struct channel *channel, json_t *message);

// Sends it unless it equals `*told`, which it then replaces. Takes the reference.
void channel_send_if_news(struct channel *channel, json_t **told, json_t *message);

// Takes back the messages about the clipboard that still wait.
void channel_withdraw_clipboard(struct channel *channel);

// Nothing more is read or sent, but for the close frame. Only the first call counts.
void channel_close(struct channel *channel, enum close_code code, const char *reason);

// When the socket has room: the next message, or NULL. The library allows one write each time.
struct outgoing *channel_next(struct channel *channel);
// Writes the message, unless it is NULL, or the close frame. False: the connection is to end.
bool channel_write(struct channel *channel, const struct outgoing *message);
