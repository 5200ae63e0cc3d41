#include "daemon/moonlight/player.h"

#include <math.h>

#include "base/bytes.h"
#include "base/json.h"
#include "base/log.h"

// After this long a silence its keys are let go of, and no more frames are made for it.
#define STALLED_AFTER (2 * SECOND)
// A client learns that a frame was lost only from the next, so a still picture is repeated.
#define STILL_FPS 20.0
#define SETTLED_AFTER (500 * MILLISECOND)

enum message_type {
    // From the client.
    MESSAGE_INPUT = 0x0206,
    MESSAGE_FRAMES_LOST = 0x0301,
    MESSAGE_KEYFRAME = 0x0302,
    MESSAGE_BLOCK_REPORT = 0x5502,
    // To it.
    MESSAGE_RUMBLE = 0x010b,
    MESSAGE_HDR = 0x010e,
};

struct player {
    struct player_options options;
    struct client *client;
    struct budget budget;
    struct video_sender video;
    struct sound_sender sound;
    struct input_reader input;
    int64_t last_heard, next_review;
    int64_t first_frame; // 0: none yet
    bool is_hdr;
    uint64_t last_lost; // the first frame of the last loss, which a client tells of again and again
    uint64_t keyframes, losses;
};

int64_t player_silence(const struct player *player)
{
    return clock_now() - player->last_heard;
}

bool player_is_settled(const struct player *player)
{
    return player->first_frame && clock_now() - player->first_frame > SETTLED_AFTER;
}

static void set_pace(void *data)
{
    struct player *player = data;
    client_set_pace(
        player->client, player->budget.bitrate, control_channel_round_trip(player->options.channel),
        video_sender_is_behind(&player->video) || player_silence(player) > STALLED_AFTER);
}

// The desktop says nothing of its display, so these are BT.2020's colours at 1000 nits.
static void send_format(void *data, const struct video_packet *keyframe, UNUSED bool decodable)
{
    static const uint16_t display[13] = {35400, 14600, 8500,  39850, 6550,
                                         2300,  15635, 16450, 1000,  1};
    struct player *player = data;
    bool is_hdr = keyframe->format.picture.matrix == MATRIX_BT2020;
    uint8_t body[1 + sizeof display] = {is_hdr};
    for (size_t i = 0; is_hdr && i < ARRAY_SIZE(display); i++)
        put_le(body + 1 + 2 * i, 2, display[i]);
    if (is_hdr != player->is_hdr)
        control_channel_send(player->options.channel, MESSAGE_HDR, body, sizeof body);
    player->is_hdr = is_hdr;
}

static void send_video(void *data, const struct video_packet *packet)
{
    struct player *player = data;
    player->first_frame = player->first_frame ? player->first_frame : clock_now();
    player->keyframes += packet->keyframe;
    if (!video_sender_add(&player->video, packet, (uint32_t)player->client->sent)) {
        log_debug("a frame of %zu bytes is too large for Moonlight's packets", packet->size);
        player->budget.tally.lost_frames++;
        client_request_keyframe(player->client);
    }
    set_pace(player);
}

static void send_sound(void *data, const struct sound_packet *packet)
{
    sound_sender_add(&((struct player *)data)->sound, packet);
}

static void send_rumble(void *data, uint32_t gamepad, struct rumble rumble)
{
    uint8_t body[10] = {0};
    put_le(body + 4, 2, gamepad);
    put_le(body + 6, 2, rumble.low);
    put_le(body + 8, 2, rumble.high);
    control_channel_send(((struct player *)data)->options.channel, MESSAGE_RUMBLE, body,
                         sizeof body);
}

static void on_input(void *data, const struct input_event *event)
{
    client_send_input(((struct player *)data)->client, event);
}

static void on_evicted(void *data, const char *reason)
{
    const struct player_options *options = &((struct player *)data)->options;
    options->evicted(options->data, reason);
}

static void note_loss(struct player *player)
{
    player->losses++;
    player->budget.tally.lost_frames++;
}

// Frames are numbered with 32 bits, which last for seven weeks at the highest rate.
static void take_lost_frames(struct player *player, uint64_t first, uint64_t last)
{
    if (first != player->last_lost)
        note_loss(player);
    player->last_lost = first;
    client_report_loss(player->client, first, last);
}

// A client asks at its start too, when a keyframe is on its way anyhow.
static void take_keyframe_request(struct player *player)
{
    if (player->client->sent && !player->client->needs_keyframe)
        note_loss(player);
    client_request_keyframe(player->client);
}

bool player_take_message(struct player *player, unsigned type, const uint8_t *body, size_t size,
                         struct error *error)
{
    player->last_heard = clock_now();
    if (type == MESSAGE_INPUT)
        return input_read(&player->input, body, size, error);
    if ((type == MESSAGE_FRAMES_LOST && size < 16) || (type == MESSAGE_BLOCK_REPORT && size < 21))
        return fail(error, "a control message of type 0x%x is cut short", type);
    if (type == MESSAGE_FRAMES_LOST)
        take_lost_frames(player, get_le(body, 8), get_le(body + 8, 8));
    else if (type == MESSAGE_KEYFRAME)
        take_keyframe_request(player);
    else if (type == MESSAGE_BLOCK_REPORT) // the block's data packets, less those that came
        player->budget.tally.lost_packets +=
            max_int((int)get_be(body + 10, 2) - (int)get_be(body + 14, 2), 0);
    return true;
}

void player_tend(struct player *player)
{
    const struct player_options *options = &player->options;
    bool is_stalled = player_silence(player) > STALLED_AFTER;
    if (is_stalled) {
        client_release_input(player->client);
        player->input.modifiers = 0;
    }
    if (clock_now() >= player->next_review) {
        player->next_review =
            later(player->next_review + BUDGET_INTERVAL, clock_now() + BUDGET_INTERVAL / 2);
        budget_review(&player->budget, control_channel_round_trip(options->channel));
    }
    client_set_sound(player->client, options->sound_path->port ? &options->asked->sound : NULL);
    client_set_paused(player->client, !options->video_path->port);
    set_pace(player);
}

static struct desktop_abilities allowed(const struct config *config)
{
    return (struct desktop_abilities){.input = config->moonlight_input,
                                      .resize = config->moonlight_input};
}

static struct client *join(struct player *player)
{
    static const struct client_events events = {
        .format = send_format, .video = send_video, .sound = send_sound, .evicted = on_evicted};
    const struct stream_params *params = &player->options.asked->video;
    struct own_stream own = {*params, player->budget.bitrate,
                             fmin(STILL_FPS, fraction_value(params->fps) / 2)};
    return client_join(player->options.host, &(struct client_options){
                                                 .protocol = "moonlight",
                                                 .address = player->options.address,
                                                 .role = ROLE_CONTROL,
                                                 .credential = player->options.credential,
                                                 .allowed = allowed,
                                                 .own = &own,
                                                 .monitor = player->options.monitor,
                                                 .window = {params->size},
                                                 .events = &events,
                                                 .data = player,
                                             });
}

struct player *player_create(const struct player_options *options)
{
    struct player *player = NEW(struct player);
    *player = (struct player){
        .options = *options,
        .video = {.cipher = options->cipher,
                  .budget = &player->budget,
                  .path = options->video_path,
                  .delays = options->send_delays,
                  .frame_sent = set_pace,
                  .data = player},
        .sound = {.cipher = options->cipher,
                  .path = options->sound_path,
                  .key_id = options->key_id,
                  .packet_ms = options->asked->sound.packet_ms},
        .input = {on_input, player},
        .last_heard = clock_now(),
        .next_review = clock_now() + BUDGET_INTERVAL,
    };
    budget_init(&player->budget, options->asked);
    player->client = join(player);
    if (!player->client) {
        free(player);
        return NULL;
    }
    video_sender_init(&player->video, options->host->loop);
    seat_listen_for_rumble(player->client->hands, send_rumble, player);
    player_tend(player);
    return player;
}

void player_destroy(struct player *player, const char *reason)
{
    if (!player)
        return;
    client_leave(player->client, reason);
    video_sender_finish(&player->video);
    free(player);
}

void player_describe(const struct player *player, json_t *object)
{
    const struct json_field fields[] = {
        {"viewer", json_integer(player->client->id)},
        {"bitrate_asked", json_integer(player->options.asked->bitrate)},
        {"bitrate_now", json_integer(player->budget.total)},
        {"parity_for_loss", json_real(player->budget.loss)},
        {"losses", json_integer((json_int_t)player->losses)},
        {"keyframes", json_integer((json_int_t)player->keyframes)},
    };
    json_add_fields(object, fields, ARRAY_SIZE(fields));
}
