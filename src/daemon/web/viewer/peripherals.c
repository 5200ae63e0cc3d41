#include "daemon/web/viewer/peripherals.h"

#include "base/json.h"

enum {
    // With more messages than this waiting, only the newest rumble is kept, for later.
    RUMBLE_BACKLOG_MAX = 32
};

static void send_rumbles(struct peripherals *peripherals)
{
    if (peripherals->channel->outbox.count >= RUMBLE_BACKLOG_MAX)
        return;
    for (int index = 0; index < GAMEPADS_MAX; index++) {
        const struct rumble *rumble = &peripherals->rumbles[index];
        if (peripherals->untold_rumbles & 1U << index)
            channel_send_json(peripherals->channel,
                              json_pack("{ss si si si}", "type", "rumble", "code", index, "low",
                                        rumble->low, "high", rumble->high));
    }
    peripherals->untold_rumbles = 0;
}

static void on_rumble(void *data, uint32_t code, struct rumble rumble)
{
    struct peripherals *peripherals = data;
    peripherals->rumbles[code] = rumble;
    peripherals->untold_rumbles |= 1U << code;
    send_rumbles(peripherals);
}

void peripherals_init(struct peripherals *peripherals, struct client *client,
                      struct channel *channel)
{
    *peripherals = (struct peripherals){.client = client, .channel = channel};
    seat_listen_for_rumble(client->hands, on_rumble, peripherals);
}

static void close_microphone(struct peripherals *peripherals)
{
    microphone_destroy(peripherals->microphone);
    peripherals->microphone = NULL;
    peripherals->told_trouble = false;
}

void peripherals_finish(struct peripherals *peripherals)
{
    close_microphone(peripherals);
}

bool peripherals_allow_microphone(const struct client *client)
{
    const struct config *config = &client->host->config;
    return client->role == ROLE_CONTROL && config->input && config->microphone;
}

void peripherals_hear(struct peripherals *peripherals, const void *packet, size_t size)
{
    const struct host *host = peripherals->client->host;
    if (size == 0 || !peripherals_allow_microphone(peripherals->client)) {
        close_microphone(peripherals);
        return;
    }
    if (!peripherals->microphone)
        peripherals->microphone = microphone_create(host->loop, host->audio);
    microphone_play(peripherals->microphone, packet, size);
    const char *trouble = microphone_trouble(peripherals->microphone);
    if (*trouble && !peripherals->told_trouble)
        channel_send_json(peripherals->channel, json_pack("{ss so}", "type", "microphone",
                                                          "trouble", json_from_text(trouble)));
    peripherals->told_trouble = *trouble;
}

void peripherals_tend(struct peripherals *peripherals)
{
    struct client *client = peripherals->client;
    if (!peripherals_allow_microphone(client))
        close_microphone(peripherals);
    // The viewer can no longer unplug them itself.
    for (uint32_t code = 0; !client->host->config.input && code < GAMEPADS_MAX; code++)
        seat_send(client->hands, &(struct input_event){.kind = INPUT_GAMEPAD, .code = code});
    send_rumbles(peripherals);
}
