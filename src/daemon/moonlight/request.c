#include "daemon/moonlight/request.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <openssl/crypto.h>

#include "base/text.h"

#define VIDEO "x-nv-video[0]."
#define QUALITY "x-nv-vqos[0]."

enum {
    ALL_ENCRYPTED = 7, // control, video and sound
    // Enough to repair a loss that the host hears of 100 ms later, at 60 frames a second.
    REFERENCES = 8,
    SLICES_MAX = 16,
    // From this bitrate on, clients ask for the better sound.
    AMPLE_BITRATE = 15 * 1000 * 1000,
    OPUS_PACKET_MAX = 1344 // with padding and headers, a datagram must stay within 1400 bytes
};

enum parse_outcome http_parse(struct http_request *request, const void *bytes, size_t size)
{
    const char *text = bytes;
    if (memcmp(text, "GET /", size < 5 ? size : 5) != 0)
        return PARSE_INVALID;
    if (!memmem(text, size, "\r\n\r\n", 4))
        return PARSE_INCOMPLETE;
    const char *path = text + strlen("GET "), *end = path;
    while (isgraph((unsigned char)*end))
        end++;
    const char *mark = memchr(path, '?', end - path), *query = mark ? mark + 1 : end;
    size_t path_length = (mark ? mark : end) - path, query_length = end - query;
    if (*end != ' ' || path_length >= sizeof request->path || query_length >= sizeof request->query)
        return PARSE_INVALID;
    text_copy(request->path, path_length + 1, path);
    text_copy(request->query, query_length + 1, query);
    return PARSED;
}

// The value ends at the next & or with the text.
static const char *find_parameter(const struct http_request *request, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = request->query; *at; at += strcspn(at, "&"), at += *at == '&') {
        if (strncmp(at, name, length) == 0 && at[length] == '=')
            return at + length + 1;
    }
    return NULL;
}

bool query_has(const struct http_request *request, const char *name)
{
    return find_parameter(request, name) != NULL;
}

// -1 unless there are two hexadecimal digits.
static int hex_byte(const char *digits)
{
    int high = OPENSSL_hexchar2int(digits[0]), low = high < 0 ? -1 : OPENSSL_hexchar2int(digits[1]);
    return low < 0 ? -1 : high << 4 | low;
}

bool query_text(const struct http_request *request, const char *name, char *text, size_t size)
{
    const char *at = find_parameter(request, name);
    for (size_t used = 0; at && used < size; at += *at == '%' ? 3 : 1) {
        if (!*at || *at == '&') {
            text[used] = '\0';
            return true;
        }
        int byte = *at == '%' ? hex_byte(at + 1) : *at == '+' ? ' ' : *at;
        if (byte <= 0)
            break;
        text[used++] = (char)byte;
    }
    *text = '\0';
    return false;
}

// Decimal, and followed by one of `ends` or by nothing.
static bool read_number(const char *text, const char *ends, int64_t lowest, int64_t highest,
                        int64_t *number)
{
    char *end = NULL;
    if (!text || !isdigit((unsigned char)text[*text == '-']))
        return false;
    errno = 0;
    *number = strtoll(text, &end, 10);
    return !errno && strchr(ends, *end) && *number >= lowest && *number <= highest;
}

bool query_number(const struct http_request *request, const char *name, int64_t lowest,
                  int64_t highest, int64_t *number)
{
    return read_number(find_parameter(request, name), "&", lowest, highest, number);
}

size_t query_hex(const struct http_request *request, const char *name, uint8_t *bytes, size_t room)
{
    size_t size = 0;
    for (const char *at = find_parameter(request, name); at && *at && *at != '&'; at += 2) {
        int byte = hex_byte(at);
        if (byte < 0 || size == room)
            return 0;
        bytes[size++] = (uint8_t)byte;
    }
    return size;
}

// An SDP body that is being read. After the first fault, the values that it gives are the lowest.
struct attributes {
    const char *text;
    struct error *error;
    bool is_valid;
};

enum {
    REQUIRED = -1
};

static int attribute(struct attributes *attributes, const char *name, int lowest, int highest,
                     int otherwise)
{
    char start[64];
    int length = snprintf(start, sizeof start, "\na=%s:", name);
    const char *line = strstr(attributes->text, start);
    int64_t number = otherwise;
    if (attributes->is_valid &&
        (line ? !read_number(line + length, " \r\n", lowest, highest, &number)
              : otherwise == REQUIRED))
        attributes->is_valid =
            fail(attributes->error, "expected %s from %d to %d", name, lowest, highest);
    return attributes->is_valid ? (int)number : lowest;
}

// A display that runs at nearly the frame rate, such as 59.94 Hz, is followed exactly.
static struct fraction rate_of(int fps, int display_hundredths)
{
    struct fraction television = {fps * 1000, 1001}, display = {display_hundredths, 100};
    if (fps == FPS_MIN || display_hundredths % 100 == 0 ||
        fabs(fraction_value(display) - fps) > fmin(fps / 100.0, 0.5))
        return (struct fraction){fps, 1};
    if (fraction_value(display) > FPS_MAX)
        return (struct fraction){FPS_MAX, 1};
    return fabs(fraction_value(display) - fraction_value(television)) < 0.01 ? television : display;
}

static struct stream_params read_video(struct attributes *in)
{
    struct stream_params video = {0};
    video.size.width =
        align_down(attribute(in, VIDEO "clientViewportWd", PICTURE_MIN, PICTURE_MAX, REQUIRED), 2);
    video.size.height =
        align_down(attribute(in, VIDEO "clientViewportHt", PICTURE_MIN, PICTURE_MAX, REQUIRED), 2);
    int fps = attribute(in, VIDEO "maxFPS", FPS_MIN, FPS_MAX, REQUIRED);
    video.fps = rate_of(fps, attribute(in, VIDEO "clientRefreshRateX100", 0, INT_MAX, 0));
    video.codec_format.codec = attribute(in, QUALITY "bitStreamFormat", CODEC_H264, CODEC_AV1, 0);
    video.codec_format.depth = attribute(in, VIDEO "dynamicRangeMode", 0, 1, 0) ? 10 : 8;
    video.codec_format.full_chroma = attribute(in, "x-ss-video[0].chromaSamplingType", 0, 1, 0);
    int colours = attribute(in, VIDEO "encoderCscMode", 0, 5, 0);
    video.full_range = colours & 1;
    video.bt601 = colours / 2 == 0;
    video.slices =
        min_int(attribute(in, VIDEO "videoEncoderSlicesPerFrame", 0, UINT8_MAX, 1), SLICES_MAX);
    int references = attribute(in, VIDEO "maxNumReferenceFrames", 0, 16, 1);
    video.references = references ? references : REFERENCES;
    return video;
}

static struct audio_params read_sound(struct attributes *in, int bitrate)
{
    struct audio_params sound = {.constant_rate = true};
    sound.channels = attribute(in, "x-nv-audio.surround.numChannels", 2, 8, 2);
    sound.packet_ms = attribute(in, "x-nv-aqos.packetDuration", 5, 20, 5);
    sound.uncoupled =
        attribute(in, "x-nv-audio.surround.AudioQuality", 0, 1, 0) && sound.channels > 2;
    if (in->is_valid && ((sound.channels != 2 && sound.channels != 6 && sound.channels != 8) ||
                         (sound.packet_ms != 5 && sound.packet_ms != 10 && sound.packet_ms != 20)))
        in->is_valid = fail(in->error, "expected 2, 6 or 8 channels, in packets of 5, 10 or 20 ms");
    int each = bitrate >= AMPLE_BITRATE ? 128000 : 48000;
    sound.bitrate = min_int(each * sound.channels, OPUS_PACKET_MAX * 8 * 1000 / sound.packet_ms);
    return sound;
}

static bool read_announcement(struct announcement *announcement, const char *text,
                              struct error *error)
{
    struct attributes in = {text, error, true};
    announcement->video = read_video(&in);
    int kilobits = attribute(&in, "x-ml-video.configuredBitrateKbps", 0, INT_MAX, 0);
    if (!kilobits)
        kilobits = attribute(&in, QUALITY "bw.maximumBitrateKbps", 1, INT_MAX, REQUIRED);
    announcement->bitrate = 1000 * clamp_int(kilobits, BITRATE_MIN / 1000, BITRATE_MAX / 1000);
    announcement->packet_size =
        attribute(&in, VIDEO "packetSize", PACKET_SIZE_MIN, PACKET_SIZE_MAX, REQUIRED);
    announcement->sound = read_sound(&in, announcement->bitrate);
    announcement->marks_packets = attribute(&in, QUALITY "qosTrafficType", 0, INT_MAX, 0) != 0;
    int encrypted = attribute(&in, "x-ss-general.encryptionEnabled", 0, INT_MAX, 0);
    return in.is_valid &&
           ((encrypted & ALL_ENCRYPTED) == ALL_ENCRYPTED ||
            fail(error, "it would not encrypt the picture, the sound and its input"));
}

bool rtsp_parse(struct rtsp_request *request, const char *text, struct error *error)
{
    static const char *const starts[] = {
        [RTSP_OPTIONS] = "OPTIONS ",
        [RTSP_DESCRIBE] = "DESCRIBE ",
        [RTSP_SETUP_SOUND] = "SETUP streamid=audio",
        [RTSP_SETUP_VIDEO] = "SETUP streamid=video",
        [RTSP_SETUP_CONTROL] = "SETUP streamid=control",
        [RTSP_ANNOUNCE] = "ANNOUNCE ",
        [RTSP_PLAY] = "PLAY ",
    };
    const char *line = strstr(text, "\r\nCSeq: "), *body = strstr(text, "\r\n\r\n");
    int64_t sequence = 0;
    *request = (struct rtsp_request){0};
    if (!line || !body || !read_number(line + strlen("\r\nCSeq: "), "\r", 0, INT_MAX, &sequence))
        return fail(error, "a request is not RTSP");
    request->sequence = (int)sequence;
    for (enum rtsp_method method = 0; method < ARRAY_SIZE(starts); method++) {
        if (strncmp(text, starts[method], strlen(starts[method])) != 0)
            continue;
        request->method = method;
        return method != RTSP_ANNOUNCE || read_announcement(&request->announcement, body, error);
    }
    return fail(error, "an RTSP request is of an unknown kind");
}
