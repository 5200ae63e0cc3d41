#include "web/wire.h"

#include <endian.h>

#include "base/json.h"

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
    value.bits = htole64(value.bits);
    memcpy(at, &value, sizeof value);
}

struct letter *wire_video(const struct video_packet *packet)
{
    const struct frame_times *stages = &packet->times;
    const int64_t times[] = {packet->time,    stages->drawn, stages->arrived,
                             stages->painted, stages->taken, stages->encoded};
    struct letter *letter = letter_create(LETTER_VIDEO, VIDEO_HEADER, packet->data, packet->size);
    letter->video.format = packet->format;
    letter->video.keyframe = packet->keyframe;
    letter->video.after_gap = false;
    if (packet->keyframe)
        letter->video.codec = codec_string(&packet->format, packet->data, packet->size);
    letter->video.encoded = stages->encoded;
    letter->bytes[0] = BINARY_VIDEO;
    letter->bytes[1] = packet->keyframe;
    for (size_t i = 0; i < ARRAY_SIZE(times); i++)
        put_time(letter->bytes + VIDEO_TIMES + i * sizeof(double), times[i]);
    return letter;
}

void wire_stamp_video(struct letter *video, uint32_t sequence, int64_t now)
{
    sequence = htole32(sequence);
    memcpy(video->bytes + VIDEO_SEQUENCE, &sequence, sizeof sequence);
    put_time(video->bytes + VIDEO_SENT, now);
}

struct letter *wire_sound(const struct sound_packet *packet)
{
    struct letter *letter =
        letter_create(LETTER_SOUND, SOUND_HEADER, packet->opus, packet->opus_size);
    letter->bytes[0] = BINARY_SOUND;
    put_time(letter->bytes + SOUND_TIME, packet->time);
    return letter;
}

struct letter *wire_clipboard(const char *text, size_t size)
{
    struct letter *letter = letter_create(LETTER_COPIED, 1, text, size);
    letter->bytes[0] = BINARY_CLIPBOARD;
    return letter;
}

json_t *wire_format(const struct letter *keyframe, bool decodable)
{
    const struct video_format *format = &keyframe->video.format;
    const struct slot_format *picture = &format->picture;
    return json_pack("{ss ss ss si si si si sb sb}", "type", "format", "codec",
                     keyframe->video.codec.text, "name", codec_name(format->codec), "width",
                     picture->width, "height", picture->height, "depth", picture->depth, "chroma",
                     picture->full_chroma ? 444 : 420, "hdr", picture->matrix == MATRIX_BT2020,
                     "decodable", decodable);
}

json_t *wire_state(const struct notice *notice, enum role role, struct desktop_abilities can,
                   int viewers)
{
    return json_pack(
        "{ss ss so so so ss sb sb sb si}", "type", "state", "state", notice->state, "detail",
        json_from_text(notice->detail), "route", json_text_or_null(notice->route), "encoder",
        json_text_or_null(notice->encoder), "role", role_name(role), "input", can.input,
        "clipboard", can.clipboard, "resize", can.resize, "viewers", viewers);
}

json_t *wire_stats(const struct notice *notice, const struct viewer_facts *facts)
{
    return json_pack("{ss si si sf sI}", "type", "stats", "bitrate", notice->bitrate, "estimate",
                     facts->estimate, "rtt", milliseconds(facts->round_trip), "skipped",
                     (json_int_t)facts->skipped);
}

json_t *wire_pong(double time, int64_t now)
{
    return json_pack("{ss sf sf}", "type", "pong", "time", time, "host", milliseconds(now));
}
