// A viewer's microphone, and the motors of its gamepads.
#pragma once

#include "daemon/audio/microphone.h"
#include "daemon/web/viewer/channel.h"

// All zero at first.
struct peripherals {
    struct client *client;
    struct channel *channel;
    struct microphone *microphone; // while it is on
    bool told_trouble;
    struct rumble rumbles[GAMEPADS_MAX];
    uint32_t untold_rumbles; // a bit for each gamepad
};

// When the client has joined, and before it leaves.
void peripherals_init(struct peripherals *peripherals, struct client *client,
                      struct channel *channel);
void peripherals_finish(struct peripherals *peripherals);

bool peripherals_allow_microphone(const struct client *client);
// A packet of Opus; an empty one turns the microphone off.
void peripherals_hear(struct peripherals *peripherals, const void *packet, size_t size);

// Follows the config. Call it a few times a second.
void peripherals_tend(struct peripherals *peripherals);
