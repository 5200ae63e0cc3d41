#include "daemon/moonlight/rtsp.h"

#include "base/bytes.h"
#include "base/text.h"

#define ENCRYPTED 0x80000000U

enum {
    HEADER = 8 // the length and the counter
};

static void make_ping(char ping[PING_SIZE + 1])
{
    fill_random(ping, PING_SIZE);
    for (int i = 0; i < PING_SIZE; i++)
        ping[i] = (char)('A' + (ping[i] & 15) + (ping[i] & 32));
}

struct rtsp_offer rtsp_offer_create(int port, uint32_t formats)
{
    struct rtsp_offer offer = {port, formats};
    make_ping(offer.video_ping);
    make_ping(offer.sound_ping);
    fill_random(&offer.connect_number, sizeof offer.connect_number);
    return offer;
}

enum parse_outcome rtsp_measure(const uint8_t *message, size_t size)
{
    if (size < HEADER)
        return PARSE_INCOMPLETE;
    uint64_t length = get_be(message, 4) ^ ENCRYPTED;
    if (length >= RTSP_TEXT_MAX || size > HEADER + TAG_SIZE + length)
        return PARSE_INVALID;
    return size < HEADER + TAG_SIZE + length ? PARSE_INCOMPLETE : PARSED;
}

bool rtsp_open(struct cipher *cipher, const uint8_t *message, size_t size, char text[RTSP_TEXT_MAX],
               uint32_t *counter)
{
    uint8_t iv[IV_SIZE];
    size_t length = size - HEADER - TAG_SIZE;
    *counter = (uint32_t)get_be(message + 4, 4);
    cipher_make_iv(iv, *counter, "CR");
    text[length] = '\0';
    return cipher_open(cipher, iv, message + HEADER, length, text);
}

static bool offers(const struct rtsp_offer *offer, enum codec codec)
{
    return offer->formats & codec_format_bit((struct codec_format){codec, 8});
}

// Clients only search this for words. Of each layout of sound, the first line is for ordinary
// quality, with the subwoofer last, and the second for high: see audio_opus_layout.
static void describe(const struct rtsp_offer *offer, char *text, size_t size)
{
    text_append(text, size,
                "\r\n"
                "a=x-ss-general.featureFlags:1\r\n" // touch and pen
                "a=x-ss-general.encryptionSupported:7\r\n"
                "a=x-ss-general.encryptionRequested:7\r\n"
                "a=x-nv-video[0].refPicInvalidation:1\r\n"
                "%s%s"
                "a=fmtp:97 surround-params=642012453\r\n"
                "a=fmtp:97 surround-params=660012345\r\n"
                "a=fmtp:97 surround-params=85301245673\r\n"
                "a=fmtp:97 surround-params=88001234567\r\n",
                offers(offer, CODEC_HEVC) ? "sprop-parameter-sets=AAAAAU\r\n" : "",
                offers(offer, CODEC_AV1) ? "a=rtpmap:98 AV1/90000\r\n" : "");
}

// The key tells the sessions apart, so the token need not.
static void write_rest(const struct rtsp_offer *offer, enum rtsp_method method, char *text,
                       size_t size)
{
#define SETUP "Session: 1\r\nTransport: server_port=%d\r\n"
    if (method == RTSP_DESCRIBE)
        describe(offer, text, size);
    else if (method == RTSP_SETUP_SOUND)
        text_append(text, size, SETUP "X-SS-Ping-Payload: %s\r\n\r\n",
                    offer->port + MOONLIGHT_SOUND, offer->sound_ping);
    else if (method == RTSP_SETUP_VIDEO)
        text_append(text, size, SETUP "X-SS-Ping-Payload: %s\r\n\r\n",
                    offer->port + MOONLIGHT_VIDEO, offer->video_ping);
    else if (method == RTSP_SETUP_CONTROL)
        text_append(text, size, SETUP "X-SS-Connect-Data: %u\r\n\r\n",
                    offer->port + MOONLIGHT_CONTROL, offer->connect_number);
    else
        text_append(text, size, "\r\n");
}

uint8_t *rtsp_reply(struct cipher *cipher, const struct rtsp_offer *offer,
                    const struct rtsp_request *request, bool is_granted, size_t *size)
{
    char text[1024];
    snprintf(text, sizeof text, "RTSP/1.0 %s\r\nCSeq: %d\r\n",
             is_granted ? "200 OK" : "400 Bad Request", request->sequence);
    write_rest(offer, is_granted ? request->method : RTSP_OPTIONS, text, sizeof text);
    size_t length = strlen(text);
    uint32_t counter = cipher_next_counter();
    *size = HEADER + TAG_SIZE + length;
    uint8_t iv[IV_SIZE], *message = allocate(*size);
    put_be(message, 4, ENCRYPTED | length);
    put_be(message + 4, 4, counter);
    cipher_make_iv(iv, counter, "HR");
    cipher_seal(cipher, iv, text, length, message + HEADER);
    return message;
}
