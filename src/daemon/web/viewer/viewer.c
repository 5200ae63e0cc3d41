#include "daemon/web/viewer/viewer.h"

#include "base/bytes.h"
#include "base/json.h"
#include "daemon/web/files/transfers.h"

#define RELEASE_AFTER (2 * SECOND)
#define ACK_PATIENCE (30 * SECOND)

enum {
    // With more messages than this waiting, sound would only come too late.
    SOUND_BACKLOG_MAX = 32
};

// Offsets in the binary messages.
enum {
    VIDEO_SEQUENCE = 4,
    VIDEO_TIMES = 8,
    VIDEO_SENT = 56,
    VIDEO_HEADER = 64,
    SOUND_TIME = 8,
    SOUND_HEADER = 16
};

static void put_time(uint8_t *at, int64_t time)
{
    union {
        double number;
        uint64_t bits;
    } value = {milliseconds(time)};
    put_le(at, 8, value.bits);
}

static void send_state(void *data)
{
    struct viewer *viewer = data;
    const struct host *host = viewer->site->host;
    const struct choice_report *choice = subscriber_choice(&viewer->client->video);
    const char *refusal = subscriber_refusal(&viewer->client->video);
    struct desktop_abilities can = client_abilities(viewer->client);
    channel_send_if_news(
        &viewer->channel, &viewer->state,
        json_pack("{ss ss so so so ss sb sb sb si sb}", "type", "state", "state",
                  refusal ? "waiting" : state_name(&host->state), "detail",
                  json_from_text(refusal ? refusal : host->state.detail), "route",
                  json_text_or_null(choice->route), "encoder", json_text_or_null(choice->encoder),
                  "role", role_name(viewer->client->role), "input", can.input, "clipboard",
                  can.clipboard, "resize", can.resize, "viewers", clients_count(host->clients),
                  "microphone", peripherals_allow_microphone(viewer->client)));
}

// Another encoder may make the same format in another profile or level, so the string counts too.
static void send_format(void *data, const struct video_packet *keyframe, bool decodable)
{
    struct viewer *viewer = data;
    const struct video_format *format = &keyframe->format;
    const struct slot_format *picture = &format->picture;
    send_state(viewer);
    channel_send_if_news(&viewer->channel, &viewer->format,
                         json_pack("{ss ss ss si si si si sb sb}", "type", "format", "codec",
                                   codec_string(format, keyframe->data, keyframe->size).text,
                                   "name", codec_name(format->codec), "width", picture->width,
                                   "height", picture->height, "depth", picture->depth, "chroma",
                                   picture->full_chroma ? 444 : 420, "hdr",
                                   picture->matrix == MATRIX_BT2020, "decodable", decodable));
}

static void send_video(void *data, const struct video_packet *packet)
{
    const struct frame_times *stages = &packet->times;
    const int64_t times[] = {packet->time,    stages->drawn, stages->arrived,
                             stages->painted, stages->taken, stages->encoded};
    struct outgoing *message =
        outgoing_create(OUTGOING_VIDEO, VIDEO_HEADER, packet->data, packet->size);
    message->encoded = stages->encoded;
    message->bytes[0] = BINARY_VIDEO;
    message->bytes[1] = packet->keyframe;
    for (size_t i = 0; i < ARRAY_SIZE(times); i++)
        put_time(message->bytes + VIDEO_TIMES + i * sizeof(double), times[i]);
    channel_send(&((struct viewer *)data)->channel, message);
}

static void send_sound(void *data, const struct sound_packet *packet)
{
    struct viewer *viewer = data;
    if (viewer->channel.outbox.count >= SOUND_BACKLOG_MAX)
        return;
    struct outgoing *message =
        outgoing_create(OUTGOING_SOUND, SOUND_HEADER, packet->opus, packet->opus_size);
    message->bytes[0] = BINARY_SOUND;
    put_time(message->bytes + SOUND_TIME, packet->time);
    channel_send(&viewer->channel, message);
}

// The ping has bytes because libwebsockets does not report an empty pong.
static void probe_link(struct viewer *viewer, int64_t now)
{
    if (link_start_probe(&viewer->client->link, now))
        channel_send(&viewer->channel, outgoing_create(OUTGOING_PING, 1, NULL, 0));
}

// A device that pairs gets the keyboard, so only the owner can admit one.
static json_t *pairing_for(const struct viewer *viewer)
{
    struct host *host = viewer->site->host;
    bool may_pair = viewer->visitor.grant.is_owner && host->config.input;
    return may_pair && host->config.moonlight_listen.host[0] ? host->pairing(host) : NULL;
}

static void send_pairing(struct viewer *viewer)
{
    json_t *pairing = pairing_for(viewer);
    if (!pairing)
        return;
    json_object_set_new(pairing, "type", json_string("pairing"));
    channel_send_if_news(&viewer->channel, &viewer->pairing, pairing);
}

static void give_pin(struct viewer *viewer, const char *pin)
{
    struct host *host = viewer->site->host;
    struct error error;
    json_auto_t *pairing = pairing_for(viewer);
    if (pairing && !host->give_pin(host, pin, &error))
        channel_send_json(&viewer->channel,
                          json_pack("{ss sO ss so}", "type", "pairing", "waiting",
                                    json_object_get(pairing, "waiting"), "state", "failed",
                                    "detail", json_from_text(error.text)));
}

// Frees the viewer's place and releases its keys at once, as closing the socket may take seconds.
static void leave(struct viewer *viewer)
{
    visitor_leave(&viewer->visitor);
    peripherals_finish(&viewer->peripherals);
    keys_finish(&viewer->keys);
    if (viewer->client)
        client_leave(viewer->client, viewer->channel.close_reason);
    viewer->client = NULL;
}

static void evict(void *data, const char *reason)
{
    struct viewer *viewer = data;
    channel_close(&viewer->channel, CLOSE_FULL, reason);
    leave(viewer);
}

static void refuse(struct viewer *viewer, enum close_code code, const char *reason)
{
    site_note_refusal(viewer->site, viewer->address, reason);
    channel_close(&viewer->channel, code, reason);
}

static struct desktop_abilities allowed(const struct config *config)
{
    return (struct desktop_abilities){
        .input = config->input, .clipboard = config->clipboard, .resize = true};
}

static void send_cursor(void *data, const struct desktop_cursor *cursor)
{
    viewer_picture_send_cursor(&((struct viewer *)data)->picture, cursor);
}

static void send_copied(void *data, struct clip *clip, const char *failure)
{
    viewer_clipboard_copied(&((struct viewer *)data)->clipboard, clip, failure);
}

static void send_pasted(void *data, bool is_own)
{
    viewer_clipboard_pasted(&((struct viewer *)data)->clipboard, is_own);
}

static void admit(struct viewer *viewer, const struct message *hello)
{
    static const struct client_events events = {
        .format = send_format,
        .video = send_video,
        .sound = send_sound,
        .copied = send_copied,
        .pasted = send_pasted,
        .cursor = send_cursor,
        .changed = send_state,
        .evicted = evict,
    };
    enum role role = visitor_identify(&viewer->visitor, &hello->token);
    struct client_options options = {
        .protocol = "web",
        .address = viewer->address,
        .role = role,
        .credential = viewer->visitor.grant.credential,
        .allowed = allowed,
        .decodes = hello->decodes,
        .window = hello->window,
        .monitor = hello->settings.monitor,
        .events = &events,
        .data = viewer,
    };
    if (options.role == ROLE_NONE) {
        refuse(viewer, CLOSE_WRONG_TOKEN, "the token is wrong");
        return;
    }
    viewer->client = client_join(viewer->site->host, &options);
    if (!viewer->client) {
        refuse(viewer, CLOSE_FULL, "there is no room for more viewers");
        return;
    }
    visitor_enter(&viewer->visitor, viewer->client);
    peripherals_init(&viewer->peripherals, viewer->client, &viewer->channel);
    keys_init(&viewer->keys, viewer->client);
    viewer->clipboard = (struct viewer_clipboard){viewer->client, &viewer->channel};
    viewer->picture = (struct viewer_picture){viewer->client, &viewer->channel};
    viewer_picture_apply(&viewer->picture, &hello->settings);
    viewer->last_stats = clock_now();
    client_set_sound(viewer->client, hello->on ? &AUDIO_STEREO : NULL);
    send_state(viewer);
    probe_link(viewer, clock_now());
}

static void obey(struct viewer *viewer, const struct message *message)
{
    struct client *client = viewer->client;
    keys_resume(&viewer->keys);
    switch (message->type) {
    case MESSAGE_HELLO:
        channel_close(&viewer->channel, CLOSE_MALFORMED, "hello came twice");
        break;
    case MESSAGE_ACK: // of nothing that is in flight
        break;
    case MESSAGE_PING:
        channel_send_json(&viewer->channel,
                          json_pack("{ss sf sf}", "type", "pong", "time", message->time, "host",
                                    milliseconds(clock_now())));
        break;
    case MESSAGE_KEYFRAME:
        client_request_keyframe(client);
        break;
    case MESSAGE_PAUSE:
        client_set_paused(client, message->on);
        break;
    case MESSAGE_SOUND:
        client_set_sound(client, message->on ? &AUDIO_STEREO : NULL);
        break;
    case MESSAGE_INPUT:
        keys_send(&viewer->keys, &message->input);
        break;
    case MESSAGE_PRESS:
        keys_press(&viewer->keys, &message->stroke);
        break;
    case MESSAGE_HOLD:
        keys_hold(&viewer->keys, &message->stroke);
        break;
    case MESSAGE_TEXT:
        keys_type(&viewer->keys, message->typed, message->typed_count);
        break;
    case MESSAGE_RELEASE:
        keys_release_all(&viewer->keys);
        break;
    case MESSAGE_RESIZE:
        client_set_window(client, message->window);
        break;
    case MESSAGE_SETTINGS:
        viewer_picture_apply(&viewer->picture, &message->settings);
        break;
    case MESSAGE_CLIPBOARD:
    case MESSAGE_FOCUS:
    case MESSAGE_PEEK:
        viewer_clipboard_obey(&viewer->clipboard, message);
        break;
    case MESSAGE_PAIR:
        give_pin(viewer, message->pin);
        break;
    case MESSAGE_REQUEST:
        visitor_obey(&viewer->visitor, &message->request);
        break;
    case MESSAGE_MICROPHONE:
        peripherals_hear(&viewer->peripherals, message->text, message->text_size);
        break;
    case MESSAGE_FILE:
        visitor_receive_file(&viewer->visitor, message->text, message->text_size);
        break;
    }
}

// Only a frame that has been written can be acknowledged. Otherwise a viewer that reads nothing
// could make frames pile up.
static bool take_acknowledgement(struct viewer *viewer, const struct message *message)
{
    if (message->type != MESSAGE_ACK ||
        viewer->frames_written - message->sequence >= IN_FLIGHT_MAX ||
        !client_acknowledge(viewer->client, message->sequence, message->held))
        return false;
    probe_link(viewer, clock_now());
    return true;
}

// Acknowledgements come as often as frames do, so they are not counted.
void viewer_receive(struct viewer *viewer, const void *part, size_t size)
{
    struct message message;
    if (!channel_receive(&viewer->channel, part, size, viewer->client, &message))
        return;
    if (!viewer->client && message.type == MESSAGE_HELLO)
        admit(viewer, &message);
    else if (!viewer->client && message.type == MESSAGE_REQUEST)
        visitor_obey(&viewer->visitor, &message.request);
    else if (!viewer->client)
        refuse(viewer, CLOSE_MALFORMED, "the first message must be hello");
    else if (!take_acknowledgement(viewer, &message) && channel_count_message(&viewer->channel))
        obey(viewer, &message);
}

void viewer_receive_pong(struct viewer *viewer, size_t size)
{
    if (!viewer->client)
        return;
    bool is_awaited = size == TRANSFERS_PING_SIZE
                          ? transfers_receive_pong(viewer->visitor.transfers)
                          : link_finish_probe(&viewer->client->link, clock_now());
    if (!is_awaited)
        channel_count_message(&viewer->channel);
}

bool viewer_write(struct viewer *viewer)
{
    struct outgoing *message = channel_next(&viewer->channel);
    if (message && message->kind == OUTGOING_VIDEO) {
        put_le(message->bytes + VIDEO_SEQUENCE, 4, ++viewer->frames_written);
        put_time(message->bytes + VIDEO_SENT, clock_now());
    }
    bool goes_on = channel_write(&viewer->channel, message);
    if (message && message->encoded)
        samples_add(&viewer->site->send_delays, clock_now() - message->encoded);
    viewer->site->bytes_sent += message ? message->size : 0;
    free(message);
    if (!goes_on)
        leave(viewer);
    return goes_on;
}

void viewer_tend(struct viewer *viewer, int64_t now)
{
    struct client *client = viewer->client;
    struct channel *channel = &viewer->channel;
    visitor_tend(&viewer->visitor);
    if (link_oldest_age(&client->link, now) > ACK_PATIENCE && now > channel->bulk_until)
        channel_close(channel, CLOSE_TOO_SLOW, "frames are not acknowledged");
    channel_check_patience(channel, now);
    if (channel->close_code) {
        leave(viewer);
        return;
    }
    if (now - channel->last_heard > RELEASE_AFTER)
        keys_suspend(&viewer->keys);
    probe_link(viewer, now);
    client_tend(client);
    peripherals_tend(&viewer->peripherals);
    viewer_picture_tend(&viewer->picture);
    send_pairing(viewer);
    if (now - viewer->last_stats < SECOND)
        return;
    viewer->last_stats = now;
    send_state(viewer);
    channel_send_json(&viewer->channel,
                      json_pack("{ss si si sf sI}", "type", "stats", "bitrate",
                                subscriber_bitrate(&client->video), "estimate",
                                link_estimate(&client->link, client->host->config.bitrate), "rtt",
                                milliseconds(client->link.round_trip), "skipped",
                                (json_int_t)client->skipped));
}

struct viewer *viewer_create(struct site *site, struct lws *socket, const char *address)
{
    struct viewer *viewer = NEW(struct viewer);
    viewer->site = site;
    viewer->address = address;
    viewer->visitor = (struct visitor){site, &viewer->channel, address};
    channel_init(&viewer->channel, socket);
    return viewer;
}

void viewer_destroy(struct viewer *viewer)
{
    if (!viewer)
        return;
    leave(viewer);
    channel_finish(&viewer->channel);
    viewer_picture_finish(&viewer->picture);
    json_decref(viewer->state);
    json_decref(viewer->format);
    json_decref(viewer->pairing);
    free(viewer);
}
