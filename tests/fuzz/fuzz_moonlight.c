// What a Moonlight client sends is refused with a reason, or holds only what the daemon can act on.
#include <enet/enet.h>
#include <math.h>

#include "base/bytes.h"
#include "daemon/moonlight/control/channel.h"
#include "daemon/moonlight/control/input.h"
#include "daemon/moonlight/rtsp.h"
#include "fuzz.h"

static void try_http(const uint8_t *bytes, size_t size)
{
    static struct http_request request;
    char name[16];
    uint8_t key[KEY_SIZE];
    int64_t number = 0;
    if (http_parse(&request, bytes, size) != PARSED)
        return;
    REQUIRE(IS_STRING(request.path) && IS_STRING(request.query));
    query_text(&request, "a", name, sizeof name);
    REQUIRE(IS_STRING(name) && query_hex(&request, "a", key, sizeof key) <= sizeof key);
    REQUIRE(!query_number(&request, "a", -5, 500, &number) || (number >= -5 && number <= 500));
}

static void try_rtsp(struct cipher *cipher, const uint8_t *bytes, size_t size)
{
    static char text[RTSP_TEXT_MAX];
    struct rtsp_request request;
    struct error error = spoilt_error();
    uint32_t counter = 0;
    REQUIRE(rtsp_measure(bytes, size) != PARSED || !rtsp_open(cipher, bytes, size, text, &counter));
    snprintf(text, sizeof text, "%.*s", (int)size, (const char *)bytes);
    bool is_valid = rtsp_parse(&request, text, &error);
    REQUIRE(is_valid || is_explained(&error));
    if (!is_valid || request.method != RTSP_ANNOUNCE)
        return;
    const struct announcement *asked = &request.announcement;
    double fps = fraction_value(asked->video.fps);
    REQUIRE(fps >= FPS_MIN && fps <= FPS_MAX && asked->bitrate > 0);
    REQUIRE(min_int(asked->video.size.width, asked->video.size.height) >= PICTURE_MIN);
    REQUIRE(max_int(asked->video.size.width, asked->video.size.height) <= PICTURE_MAX);
    REQUIRE(asked->packet_size >= PACKET_SIZE_MIN && asked->packet_size <= PACKET_SIZE_MAX);
}

static void check_event(UNUSED void *data, const struct input_event *event)
{
    REQUIRE(isfinite(event->x) && isfinite(event->y));
    REQUIRE(event->kind != INPUT_GAMEPAD || event->code < GAMEPADS_MAX);
}

// Each piece follows a byte with its size. A copy of that very size shows any read beyond it.
static uint8_t *take_piece(struct input *input, size_t room, size_t *size)
{
    *size = room + take_byte(input);
    uint8_t *piece = calloc(*size ? *size : 1, 1);
    for (size_t i = room; i < *size; i++)
        piece[i] = take_byte(input);
    return piece;
}

static void try_input(struct input input)
{
    struct input_reader reader = {check_event};
    while (input.left) {
        struct error error = spoilt_error();
        size_t size = 0;
        uint8_t *body = take_piece(&input, 4, &size);
        body[3] = (uint8_t)(size - 4);
        REQUIRE(input_read(&reader, body, size, &error) || is_explained(&error));
        REQUIRE(reader.finger_count >= 0 && reader.finger_count <= FINGERS_MAX);
        free(body);
    }
}

static void drop_datagram(UNUSED void *data, UNUSED const uint8_t *datagram, UNUSED size_t size)
{
}

static void refuse_message(UNUSED void *data, UNUSED unsigned type, UNUSED const uint8_t *body,
                           UNUSED size_t size)
{
    abort(); // nothing here is under the key
}

static void try_datagrams(struct cipher *cipher, struct input input)
{
    static const struct control_channel_events events = {drop_datagram, refuse_message};
    struct control_channel *channel = control_channel_create(cipher, &events, NULL);
    for (bool goes_on = true; goes_on && input.left;) {
        struct error error = spoilt_error();
        size_t size = 0;
        uint32_t number = 0;
        uint8_t *datagram = take_piece(&input, 0, &size);
        control_channel_read_connect(datagram, size, &number);
        goes_on = !size || control_channel_receive(channel, datagram, size, &error);
        free(datagram);
    }
    control_channel_destroy(channel);
}

static void count_message(void *data, UNUSED unsigned type, const uint8_t *body, size_t size)
{
    REQUIRE(size == get_le(body - 2, 2) && size < UINT8_MAX);
    ++*(int *)data;
}

// Under the key, as ENet's reliable packet of this number.
static bool send_sealed(struct control_channel *channel, struct cipher *cipher, int number,
                        uint32_t counter, const uint8_t *plain, size_t size)
{
    uint8_t iv[IV_SIZE], datagram[34 + UINT8_MAX] = {0x80, 0, 0, 0, 0x86, 0, [10] = 1};
    struct error error = spoilt_error();
    put_be(datagram + 6, 2, number);
    put_be(datagram + 8, 2, 24 + size);
    put_le(datagram + 12, 2, 20 + size);
    put_le(datagram + 14, 4, counter);
    cipher_make_iv(iv, counter, "CC");
    cipher_seal(cipher, iv, plain, size, datagram + 18);
    bool goes_on = control_channel_receive(channel, datagram, 34 + size, &error);
    REQUIRE(goes_on || is_explained(&error));
    return goes_on;
}

// From a client that has connected. No message counts twice.
static void try_messages(struct cipher *cipher, struct input input)
{
    static const struct control_channel_events events = {drop_datagram, count_message};
    static const uint8_t connect[52] = {0x8f, 0xff, 0, 0, 0x82, 0xff, 0, 1, 0,        0,
                                        0xff, 0xff, 0, 0, 3,    0x84, 0, 1, [23] = 48},
                         acknowledgement[] = {0x80, 0, 0, 0, 1, 0xff, 0, 1, 0, 1};
    int count = 0, number = 0;
    struct error error;
    uint8_t timely[sizeof acknowledgement + 2];
    struct control_channel *channel = control_channel_create(cipher, &events, &count);
    control_channel_receive(channel, connect, sizeof connect, &error);
    memcpy(timely, acknowledgement, sizeof acknowledgement);
    put_be(timely + sizeof acknowledgement, 2, enet_time_get());
    control_channel_receive(channel, timely, sizeof timely, &error);
    bool goes_on = send_sealed(channel, cipher, ++number, 0, (uint8_t[4]){0}, 4);
    REQUIRE(goes_on && count == 1);
    while (goes_on && input.left) {
        uint32_t counter = take_number(&input);
        size_t size = 0;
        uint8_t *plain = take_piece(&input, 0, &size);
        int before = count;
        goes_on = send_sealed(channel, cipher, ++number, counter, plain, size) &&
                  send_sealed(channel, cipher, ++number, counter, plain, size);
        REQUIRE(count <= before + 1);
        free(plain);
    }
    control_channel_destroy(channel);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static struct cipher cipher;
    struct input input = {bytes, size};
    if (!cipher.gcm)
        cipher_init(&cipher, (uint8_t[KEY_SIZE]){1});
    uint8_t kind = take_byte(&input);
    if (kind == 'h')
        try_http(input.next, input.left);
    else if (kind == 'r')
        try_rtsp(&cipher, input.next, input.left);
    else if (kind == 'i')
        try_input(input);
    else if (kind == 'd')
        try_datagrams(&cipher, input);
    else if (kind == 'm')
        try_messages(&cipher, input);
    return 0;
}
