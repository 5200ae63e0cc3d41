// Sends one client's sound: each packet encrypted, and two of parity after every four.
#pragma once

#include "daemon/audio/packet.h"
#include "daemon/moonlight/cipher.h"
#include "daemon/moonlight/ports/udp.h"

enum {
    SOUND_BLOCK = 4,
    SOUND_PAYLOAD_MAX = 1376
};

// Set the first members, and leave the others zero.
struct sound_sender {
    struct cipher *cipher;
    struct udp_path *path;
    uint32_t key_id;
    int packet_ms;

    uint32_t sequence; // of the next packet
    uint8_t payloads[SOUND_BLOCK][SOUND_PAYLOAD_MAX];
};

// The packets are all of one size.
void sound_sender_add(struct sound_sender *sender, const struct sound_packet *packet);
