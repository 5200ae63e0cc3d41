#include "daemon/web/viewer/channel.h"

#include <libwebsockets.h>
#include <math.h>

#include "base/text.h"

#define TEXT_PATIENCE (10 * SECOND)
#define CLIPBOARD_PATIENCE (60 * SECOND)
// Browsers run a hidden tab's timers once a minute.
#define SILENCE_PATIENCE (90 * SECOND)

#define MESSAGES_A_SECOND 2000.0
#define CLIPBOARD_BYTES_A_SECOND (2.0 * CLIPBOARD_LIMIT)
#define CLIP_BYTES_A_SECOND (2.0 * CLIPBOARD_IMAGE_LIMIT)
// The slowest link on which a large clip still has the time to pass.
#define BULK_BYTES_A_SECOND (64 << 10)
#define BURST_SECONDS 2

enum {
    CLOSE_SECONDS = 2,
    OUTBOX_MAX = 1024
};

struct outgoing *outgoing_create(enum outgoing_kind kind, size_t header_size, const void *body,
                                 size_t body_size)
{
    // Not zeroed: that would write each packet twice.
    struct outgoing *message =
        or_abort(malloc(sizeof *message + LWS_PRE + header_size + body_size));
    *message = (struct outgoing){
        .kind = kind, .bytes = (uint8_t *)(message + 1) + LWS_PRE, .size = header_size + body_size};
    memset(message->bytes, 0, header_size);
    if (body_size)
        memcpy(message->bytes + header_size, body, body_size);
    return message;
}

struct outgoing *outgoing_from_json(enum outgoing_kind kind, json_t *object)
{
    char *text = json_dumps(object, JSON_COMPACT | JSON_REAL_PRECISION(15));
    struct outgoing *message = outgoing_create(kind, 0, text, text ? strlen(text) : 0);
    free(text);
    json_decref(object);
    return message;
}

void channel_init(struct channel *channel, struct lws *socket)
{
    *channel = (struct channel){
        .socket = socket, .last_heard = clock_now(), .outbox.max_count = OUTBOX_MAX};
}

void channel_finish(struct channel *channel)
{
    while (channel->outbox.count)
        free(queue_pop(&channel->outbox));
    free(channel->inbox);
}

void channel_close(struct channel *channel, enum close_code code, const char *reason)
{
    if (channel->close_code)
        return;
    channel->close_code = code;
    TEXT_COPY(channel->close_reason, reason);
    lws_callback_on_writable(channel->socket);
    // A peer that does not read never makes room for the close frame.
    lws_set_timeout(channel->socket, PENDING_TIMEOUT_USER_OK, CLOSE_SECONDS);
}

static bool spend(struct channel *channel, struct allowance *allowance, double amount, double rate)
{
    int64_t now = clock_now();
    double earned = rate * (double)(now - allowance->time) / SECOND;
    *allowance = (struct allowance){fmax(allowance->spent - earned, 0) + amount, now};
    if (allowance->spent > rate * BURST_SECONDS)
        channel_close(channel, CLOSE_MALFORMED, "messages come too often");
    return !channel->close_code;
}

bool channel_count_message(struct channel *channel)
{
    return spend(channel, &channel->messages, 1, MESSAGES_A_SECOND);
}

// Frees a large inbox, which every viewer that has once pasted would otherwise keep.
static void empty_inbox(struct channel *channel)
{
    channel->inbox_size = 0;
    if (channel->inbox_capacity <= TEXT_MESSAGE_MAX)
        return;
    free(channel->inbox);
    channel->inbox = NULL;
    channel->inbox_capacity = 0;
}

// Browsers send a long message as many frames, so the room doubles.
static void reserve(struct channel *channel, size_t size)
{
    if (channel->inbox && size <= channel->inbox_capacity)
        return;
    channel->inbox_capacity = size <= TEXT_MESSAGE_MAX ? TEXT_MESSAGE_MAX : 2 * size;
    channel->inbox = or_abort(realloc(channel->inbox, channel->inbox_capacity));
}

static void allow_for_bulk(struct channel *channel, size_t size)
{
    channel->bulk_until = clock_now() + (int64_t)size * SECOND / BULK_BYTES_A_SECOND;
}

// A frame says its length first, so one that is too large is refused before it has come.
static bool gather(struct channel *channel, const void *part, size_t size)
{
    size_t had = channel->inbox_size;
    size_t room =
        message_size_limit(had ? channel->inbox : part, had + size, channel->is_binary) - had;
    size_t to_come = lws_remaining_packet_payload(channel->socket);
    if (size > room || to_come > room - size) {
        channel_close(channel, CLOSE_TOO_LARGE, "a message is too large");
        return false;
    }
    reserve(channel, channel->inbox_size + size + to_come);
    if (size)
        memcpy(channel->inbox + channel->inbox_size, part, size);
    channel->inbox_size += size;
    // A file's bytes have an allowance of their own.
    if (!channel->is_binary || !size || channel->inbox[0] == BINARY_FILE)
        return true;
    allow_for_bulk(channel, channel->inbox_size);
    if (channel->inbox[0] == BINARY_CLIP)
        return spend(channel, &channel->clip_bytes, (double)size, CLIP_BYTES_A_SECOND);
    return spend(channel, &channel->clipboard_bytes, (double)size, CLIPBOARD_BYTES_A_SECOND);
}

bool channel_receive(struct channel *channel, const void *part, size_t size, bool is_trusted,
                     struct message *message)
{
    channel->last_heard = clock_now();
    if (!channel->began) {
        channel->began = channel->last_heard;
        empty_inbox(channel);
        channel->is_binary = lws_frame_is_binary(channel->socket);
    }
    if (channel->is_binary && !is_trusted)
        channel_close(channel, CLOSE_MALFORMED, "the first message must be hello");
    if (channel->close_code || !gather(channel, part, size) ||
        !lws_is_final_fragment(channel->socket))
        return false;
    channel->began = 0;
    struct error error;
    if (!message_parse(message, channel->inbox, channel->inbox_size, channel->is_binary, &error))
        channel_close(channel, CLOSE_MALFORMED, error.text);
    return !channel->close_code;
}

void channel_check_patience(struct channel *channel, int64_t now)
{
    int64_t patience = channel->is_binary ? CLIPBOARD_PATIENCE : TEXT_PATIENCE;
    if (channel->began && now - channel->began > patience && now > channel->bulk_until)
        channel_close(channel, CLOSE_TOO_SLOW, "a message was not finished in time");
    else if (now - channel->last_heard > SILENCE_PATIENCE)
        channel_close(channel, CLOSE_TOO_SLOW, "nothing has been heard for too long");
}

void channel_send(struct channel *channel, struct outgoing *message)
{
    if (queue_is_full(&channel->outbox))
        channel_close(channel, CLOSE_TOO_SLOW, "it does not read what it is sent");
    if (channel->close_code) {
        free(message);
        return;
    }
    queue_push(&channel->outbox, &message->item, message->size);
    lws_callback_on_writable(channel->socket);
}

void channel_send_json(struct channel *channel, json_t *message)
{
    channel_send(channel, outgoing_from_json(OUTGOING_TEXT, message));
}

void channel_send_if_news(struct channel *channel, json_t **told, json_t *message)
{
    if (!json_equal(message, *told))
        channel_send_json(channel, json_incref(message));
    json_decref(*told);
    *told = message;
}

void channel_withdraw_clipboard(struct channel *channel)
{
    for (size_t left = channel->outbox.count; left > 0; left--) {
        struct outgoing *message = queue_pop(&channel->outbox);
        if (message->kind == OUTGOING_CLIPBOARD || message->kind == OUTGOING_CLIPBOARD_NOTE)
            free(message);
        else
            queue_push(&channel->outbox, &message->item, message->size);
    }
}

struct outgoing *channel_next(struct channel *channel)
{
    return channel->close_code ? NULL : queue_pop(&channel->outbox);
}

// libwebsockets copies what the socket does not take at once.
bool channel_write(struct channel *channel, const struct outgoing *message)
{
    static const enum lws_write_protocol opcodes[] = {
        [OUTGOING_TEXT] = LWS_WRITE_TEXT,        [OUTGOING_VIDEO] = LWS_WRITE_BINARY,
        [OUTGOING_SOUND] = LWS_WRITE_BINARY,     [OUTGOING_PING] = LWS_WRITE_PING,
        [OUTGOING_CLIPBOARD] = LWS_WRITE_BINARY, [OUTGOING_CLIPBOARD_NOTE] = LWS_WRITE_TEXT,
        [OUTGOING_CURSOR] = LWS_WRITE_BINARY};
    if (channel->close_code) {
        lws_close_reason(channel->socket, (enum lws_close_status)channel->close_code,
                         (unsigned char *)channel->close_reason, strlen(channel->close_reason));
        return false;
    }
    if (message && message->kind == OUTGOING_CLIPBOARD)
        allow_for_bulk(channel, message->size);
    if (message &&
        lws_write(channel->socket, message->bytes, message->size, opcodes[message->kind]) < 0)
        return false;
    if (channel->outbox.count)
        lws_callback_on_writable(channel->socket);
    return true;
}
