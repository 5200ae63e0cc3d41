// A client from the moment that it connects its control channel: its stream, its sound and its
// input, and the messages about them.
#pragma once

#include "daemon/client/client.h"
#include "daemon/moonlight/control/channel.h"
#include "daemon/moonlight/control/input.h"
#include "daemon/moonlight/media/sound.h"
#include "daemon/moonlight/media/video.h"

// All is lent, and outlives the player.
struct player_options {
    struct host *host;
    const char *address, *monitor;
    struct fingerprint credential;
    const struct announcement *asked;
    struct cipher *cipher;
    uint32_t key_id;
    struct control_channel *channel;
    struct udp_path *video_path, *sound_path; // nothing is sent until they have a port
    struct samples *send_delays;
    // There is no stream for it, or no place any more. This has to destroy the player.
    void (*evicted)(void *data, const char *reason);
    void *data;
};

struct player;

// NULL if there is no room for another client.
struct player *player_create(const struct player_options *options);
// `reason` may be empty.
void player_destroy(struct player *player, const char *reason);

// False: the message is malformed.
bool player_take_message(struct player *player, unsigned type, const uint8_t *body, size_t size,
                         struct error *error);

// Ten times a second, and when a path has got its port.
void player_tend(struct player *player);

// How long it has said nothing. A client that is well speaks ten times a second.
int64_t player_silence(const struct player *player);

// Whether the desktop has had time to take its mode and its channels.
bool player_is_settled(const struct player *player);

// Adds its bitrates and losses to the object.
void player_describe(const struct player *player, json_t *object);
