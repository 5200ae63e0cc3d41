// Whatever losses a Moonlight client reports, its bitrate and parity stay within their bounds. The
// daemon around the player is left out.
#include "daemon/moonlight/player.h"
#include "fuzz.h"

static struct client joined = {.sent = 100};
static struct budget *budget;

struct client *client_join(UNUSED struct host *host, UNUSED const struct client_options *options)
{
    return &joined;
}

void video_sender_init(struct video_sender *sender, UNUSED sd_event *loop)
{
    budget = sender->budget;
}

void client_leave(UNUSED struct client *client, UNUSED const char *reason)
{
}

void client_send_input(UNUSED struct client *client, UNUSED const struct input_event *event)
{
}

void client_release_input(UNUSED struct client *client)
{
}

void client_set_sound(UNUSED struct client *client, UNUSED const struct audio_params *params)
{
}

void client_set_paused(UNUSED struct client *client, UNUSED bool paused)
{
}

void client_request_keyframe(UNUSED struct client *client)
{
}

void client_report_loss(UNUSED struct client *client, UNUSED uint64_t first, UNUSED uint64_t last)
{
}

void client_set_pace(UNUSED struct client *client, UNUSED int bitrate, UNUSED int64_t round_trip,
                     UNUSED bool is_behind)
{
}

void seat_listen_for_rumble(UNUSED struct seat_holder *holder,
                            UNUSED seat_rumble_callback *callback, UNUSED void *data)
{
}

void sound_sender_add(UNUSED struct sound_sender *sender, UNUSED const struct sound_packet *packet)
{
}

bool video_sender_add(UNUSED struct video_sender *sender, UNUSED const struct video_packet *packet,
                      UNUSED uint32_t number)
{
    return true;
}

bool video_sender_is_behind(UNUSED const struct video_sender *sender)
{
    return false;
}

void video_sender_finish(UNUSED struct video_sender *sender)
{
}

// A copy of its very size shows any read beyond it.
static void report(struct player *player, unsigned type, struct input *input)
{
    struct error error = spoilt_error();
    size_t size = take_byte(input) % 32;
    uint8_t *body = malloc(size ? size : 1);
    for (size_t i = 0; i < size; i++)
        body[i] = take_byte(input);
    REQUIRE(player_take_message(player, type, body, size, &error) || is_explained(&error));
    free(body);
}

static void review(struct input *input)
{
    budget->tally.packets = take_number(input);
    budget->tally.bytes = budget->tally.packets * budget->asked->packet_size;
    budget_review(budget, take_number(input) * MILLISECOND);
    REQUIRE(budget->total > 0 && budget->total <= budget->asked->bitrate);
    REQUIRE(budget->bitrate >= BITRATE_MIN && budget->bitrate <= budget->asked->bitrate);
    REQUIRE(budget->loss > 0 && parity_needed(100, budget->loss) < 50);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const unsigned types[] = {0x0301, 0x0302, 0x5502};
    static const struct control_channel_events events;
    static const struct announcement asked = {.video.fps = {60, 1},
                                              .bitrate = 20 * 1000 * 1000,
                                              .packet_size = 1392,
                                              .sound = {.bitrate = 96000, .packet_ms = 5}};
    static struct host host;
    static struct udp_path path;
    struct control_channel *channel = control_channel_create(NULL, &events, NULL);
    struct player *player = player_create(&(struct player_options){
        .host = &host,
        .asked = &asked,
        .channel = channel,
        .video_path = &path,
        .sound_path = &path,
    });
    for (struct input input = {bytes, size}; input.left;) {
        size_t action = take_byte(&input) % (ARRAY_SIZE(types) + 1);
        if (action < ARRAY_SIZE(types))
            report(player, types[action], &input);
        else
            review(&input);
    }
    player_destroy(player, "");
    control_channel_destroy(channel);
    return 0;
}
