// The encrypted RTSP in which a client that has launched learns the ports and names its stream.
#pragma once

#include "daemon/moonlight/cipher.h"
#include "daemon/moonlight/request.h"

enum {
    PING_SIZE = 16,
    RTSP_TEXT_MAX = 8192
};

// What the host tells one client. The secrets tie its datagrams to its launch.
struct rtsp_offer {
    int port;         // that of HTTP, from which the others follow
    uint32_t formats; // codec_format_bit of each
    char video_ping[PING_SIZE + 1], sound_ping[PING_SIZE + 1];
    uint32_t connect_number;
};

// With new secrets.
struct rtsp_offer rtsp_offer_create(int port, uint32_t formats);

// Whether the bytes are one whole encrypted message.
enum parse_outcome rtsp_measure(const uint8_t *message, size_t size);
// Of such a message. False if it is not under this key.
bool rtsp_open(struct cipher *cipher, const uint8_t *message, size_t size, char text[RTSP_TEXT_MAX],
               uint32_t *counter);

// The encrypted reply, which the caller frees.
uint8_t *rtsp_reply(struct cipher *cipher, const struct rtsp_offer *offer,
                    const struct rtsp_request *request, bool is_granted, size_t *size);
