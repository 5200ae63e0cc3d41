#include "config/url_parameters.h"

#include <assert.h>
#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "config/values.h"

enum {
    MISSPELLING_MAX = 2 // wrong letters
};

struct parameter {
    const char *name;
    const char *words;             // the only values that it takes, or NULL
    size_t min_length, max_length; // of a text; with neither these nor words it is a number
};

#define BOOLEAN .words = "0 1 false true"

// Those in `man ffmpeg-protocols`.
// clang-format off
static const struct parameter srt[] = {
    {"passphrase", .min_length = 10, .max_length = 79}, {"pbkeylen", .words = "0 16 24 32"},
    {"streamid", .max_length = 512}, {"srt_streamid", .max_length = 512},
    {"mode", .words = "caller listener rendezvous"}, {"transtype", .words = "live file"},
    {"smoother", .words = "live file"}, {"enforced_encryption", BOOLEAN}, {"messageapi", BOOLEAN},
    {"nakreport", BOOLEAN}, {"tlpktdrop", BOOLEAN}, {"tsbpd", BOOLEAN}, {"connect_timeout"},
    {"ffs"}, {"inputbw"}, {"iptos"}, {"ipttl"}, {"kmpreannounce"}, {"kmrefreshrate"}, {"latency"},
    {"linger"}, {"listen_timeout"}, {"lossmaxttl"}, {"maxbw"}, {"minversion"}, {"mss"}, {"oheadbw"},
    {"payload_size"}, {"peerlatency"}, {"pkt_size"}, {"rcvbuf"}, {"rcvlatency"},
    {"recv_buffer_size"}, {"send_buffer_size"}, {"sndbuf"}, {"snddropdelay"}, {"timeout"},
    {"tsbpddelay"}, {0}};

static const struct parameter udp[] = {
    {"localaddr", .max_length = 255}, {"sources", .max_length = 255}, {"block", .max_length = 255},
    {"broadcast", .words = "0 1"}, {"connect", .words = "0 1"}, {"reuse", .words = "0 1"},
    {"overrun_nonfatal", .words = "0 1"}, {"bitrate"}, {"buffer_size"}, {"burst_bits"}, {"dscp"},
    {"fifo_size"}, {"localport"}, {"pkt_size"}, {"timeout"}, {"ttl"}, {0}};
// clang-format on

// Rows of `srt`.
enum {
    PASSPHRASE,
    KEY_LENGTH
};

static_assert(ARRAY_SIZE(srt) <= 64, "a set of parameters is a uint64_t");

static const struct parameter *find(const struct parameter *known, const char *name,
                                    struct error *error)
{
    const struct parameter *nearest = known;
    for (; known->name; known++) {
        if (strcasecmp(name, known->name) == 0)
            return known;
        if (text_distance(name, known->name) < text_distance(name, nearest->name))
            nearest = known;
    }
    // Not by its name, which may be the second half of a secret.
    if (text_distance(name, nearest->name) <= MISSPELLING_MAX)
        error_set(error, "unknown parameter: did you mean %s?", nearest->name);
    else
        error_set(error,
                  "unknown parameter: see man ffmpeg-protocols, and write & in a value as %%26");
    return NULL;
}

// In place, and returns the length. A + stands for itself, and so does a % that starts no code.
static size_t decode(char *text)
{
    size_t length = 0;
    for (const char *next = text; *next; next++) {
        char c = *next;
        if (c == '%' && isxdigit((unsigned char)next[1]) && isxdigit((unsigned char)next[2])) {
            c = (char)strtol((char[]){next[1], next[2], '\0'}, NULL, 16);
            next += 2;
        }
        text[length++] = c;
    }
    text[length] = '\0';
    return length;
}

static bool is_number(const char *text)
{
    char *end = NULL;
    (void)strtoll(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    return end > text && !*end && !isspace((unsigned char)*text);
}

// Leaves the value as FFmpeg wants it.
static bool read_value(const struct parameter *parameter, char *value, struct error *error)
{
    const char *name = parameter->name;
    size_t length = decode(value);
    if (strlen(value) != length)
        return fail(error, "expected no %%00 in %s", name);
    if (parameter != &srt[PASSPHRASE] && strcasestr(value, "passphrase="))
        return fail(error, "expected & between %s and passphrase", name);
    if (parameter->max_length)
        return (length >= parameter->min_length && length <= parameter->max_length) ||
               fail(error, "expected a %s of %zu to %zu characters", name, parameter->min_length,
                    parameter->max_length);
    for (char *c = value; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    if (parameter->words)
        return is_one_of(parameter->words, value) ||
               fail(error, "expected %s to be one of: %s", name, parameter->words);
    return is_number(value) || fail(error, "expected a whole number for %s", name);
}

bool url_parameters_read(const char *url, url_parameter_fn *take, void *data, struct error *error)
{
    const struct parameter *known = strncasecmp(url, "srt:", strlen("srt:")) == 0 ? srt : udp;
    const char *mark = strchr(url, '?');
    char query[PATH_MAX], *rest = NULL;
    TEXT_COPY(query, mark ? mark + 1 : "");
    uint64_t seen = 0;
    bool wants_key = false;
    for (char *value = strtok_r(query, "&", &rest); value; value = strtok_r(NULL, "&", &rest)) {
        const struct parameter *parameter = find(known, strsep(&value, "="), error);
        if (!parameter)
            return false;
        uint64_t bit = UINT64_C(1) << (parameter - known);
        if (!value || seen & bit)
            return fail(error, "expected %s=VALUE, once", parameter->name);
        seen |= bit;
        if (!read_value(parameter, value, error))
            return false;
        wants_key |= parameter == &srt[KEY_LENGTH] && strcmp(value, "0") != 0;
        if (take)
            take(data, parameter->name, value);
    }
    return !wants_key || seen & 1 << PASSPHRASE ||
           fail(error, "expected a passphrase: pbkeylen alone encrypts nothing");
}
