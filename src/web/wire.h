// The messages for viewers, as docs/viewer-protocol.md lists them.
#pragma once

#include "base/clock.h"
#include "web/exchange.h"

enum close_code {
    CLOSE_GOING_AWAY = 1001,
    CLOSE_MALFORMED = 1008,
    CLOSE_TOO_LARGE = 1009,
    CLOSE_WRONG_TOKEN = 4001,
    CLOSE_ROTATED = 4002,
    CLOSE_FULL = 4003,
    CLOSE_TOO_SLOW = 4004,
};

// These make the one copy that all viewers share.
struct letter *wire_video(const struct video_packet *packet);
struct letter *wire_sound(const struct sound_packet *packet);
struct letter *wire_clipboard(const char *text, size_t size);

// Fills in what differs between viewers, just before a write.
void wire_stamp_video(struct letter *video, uint32_t sequence, int64_t now);

// New references.
json_t *wire_format(const struct letter *keyframe, bool decodable);
json_t *wire_state(const struct notice *notice, enum role role, struct desktop_abilities can,
                   int viewers);
json_t *wire_stats(const struct notice *notice, const struct viewer_facts *facts);
json_t *wire_pong(double time, int64_t now);

static inline double milliseconds(int64_t time)
{
    return (double)time / MILLISECOND;
}
