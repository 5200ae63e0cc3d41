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

// The profile, its constraints and the level are the first bytes of the sequence parameters.
static json_t *h264_string(const uint8_t *data, size_t size)
{
    const uint8_t *end = data + size;
    for (const uint8_t *at = data; (at = memmem(at, end - at, "\0\0\1", 3)) && end - at >= 7;
         at += 3) {
        if ((at[3] & 0x1f) == 7)
            return json_sprintf("avc1.%02X%02X%02X", at[4], at[5], at[6]);
    }
    return json_null();
}

// Browsers pick a decoder by the profile, and then read the rest from the stream. So for HEVC and
// AV1 the level is the one that covers the picture's size at 60 frames a second.
static json_t *codec_string(const struct letter *keyframe)
{
    const struct slot_format *picture = &keyframe->video.format.picture;
    bool is_beyond_4k = picture->width * picture->height > 4096 * 2176;
    switch (keyframe->video.format.codec) {
    case CODEC_HEVC:
        return json_sprintf("hev1.%s.L%d.90",
                            picture->full_chroma ? "4.10"
                            : picture->depth > 8 ? "2.4"
                                                 : "1.6",
                            is_beyond_4k ? 183 : 153);
    case CODEC_AV1:
        return json_sprintf("av01.%d.%dM.%02d", picture->full_chroma, is_beyond_4k ? 17 : 13,
                            picture->depth);
    default:
        return h264_string(keyframe->bytes + VIDEO_HEADER, keyframe->size - VIDEO_HEADER);
    }
}

json_t *wire_format(const struct letter *keyframe, bool decodable)
{
    const struct video_format *format = &keyframe->video.format;
    const struct slot_format *picture = &format->picture;
    return json_pack("{ss so ss si si si si sb sb}", "type", "format", "codec",
                     codec_string(keyframe), "name", codec_name(format->codec), "width",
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
