#include "config/url.h"

#include <assert.h>
#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "config/values.h"

#define SEPARATOR "://"

enum {
    PORT_MAX = 65535,
    RTMP_LOGIN_MAX = 49, // FFmpeg would cut a longer name or password short
    TELLING_LENGTH = 4   // a shorter piece of a secret could be any word
};

// scheme://user@host:port/rest?rest. Each part ends where the next starts, and may be empty.
struct url_parts {
    const char *user, *host, *port, *rest;
};

static struct url_parts split(const char *url)
{
    struct url_parts parts = {.user = strstr(url, SEPARATOR) + strlen(SEPARATOR)};
    parts.rest = parts.user + strcspn(parts.user, "/?#");
    const char *at = memrchr(parts.user, '@', parts.rest - parts.user);
    parts.host = at ? at + 1 : parts.user;
    const char *bracket = memchr(parts.host, ']', parts.rest - parts.host);
    const char *name_end = bracket ? bracket : parts.host;
    const char *colon = memchr(name_end, ':', parts.rest - name_end);
    parts.port = colon ? colon : parts.rest;
    return parts;
}

static bool has_scheme(const char *url, const char *scheme)
{
    return strncasecmp(url, scheme, strlen(scheme)) == 0;
}

static bool is_rtmp(const char *url)
{
    return has_scheme(url, "rtmp:") || has_scheme(url, "rtmps:");
}

bool is_url(const char *text)
{
    return strstr(text, SEPARATOR) != NULL;
}

// What follows the ? of an SRT or UDP URL. FFmpeg would pass over a name that it does not know,
// such as a misspelt passphrase, and each of its versions decodes values in another way.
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
    if (text_distance(name, nearest->name) <= MISSPELT)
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

// Calls `take`, unless that is NULL, for each parameter. Fails for one that is unknown, repeated or
// malformed, and whenever the URL reads as encrypted and would not be.
static bool read_parameters(const char *url, url_parameter_fn *take, void *data,
                            struct error *error)
{
    const struct parameter *known = has_scheme(url, "srt:") ? srt : udp;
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

static void note_mode(void *listens, const char *name, const char *value)
{
    if (strcmp(name, "mode") == 0)
        *(bool *)listens = strcmp(value, "listener") == 0;
}

bool url_listens(const char *url)
{
    bool listens = false;
    if (has_scheme(url, "srt:"))
        read_parameters(url, note_mode, &listens, &(struct error){0});
    return listens;
}

static bool has_valid_port(const struct url_parts *parts)
{
    char *end = NULL;
    bool has_digit = *parts->port == ':' && isdigit((unsigned char)parts->port[1]);
    long port = has_digit ? strtol(parts->port + 1, &end, 10) : 0;
    return end == parts->rest && port >= 1 && port <= PORT_MAX;
}

static bool check_rtmp(const struct url_parts *parts, struct error *error)
{
    if (parts->rest[0] != '/' || !parts->rest[1])
        return fail(error, "expected rtmp://HOST/APPLICATION/KEY");
    size_t name = strcspn(parts->user, ":"), login = parts->host - parts->user;
    return !login ||
           (name < login && name <= RTMP_LOGIN_MAX && login - name - 2 <= RTMP_LOGIN_MAX) ||
           fail(error, "expected NAME:PASSWORD before the @, of at most %d characters each",
                RTMP_LOGIN_MAX);
}

// FFmpeg would pass over a password or a path, which may be what was meant to keep others out.
static bool check_srt_or_udp(const char *url, const struct url_parts *parts, struct error *error)
{
    const char *query = parts->rest + (parts->rest[0] == '/');
    if (parts->user != parts->host || (*query && *query != '?'))
        return fail(error, "expected only HOST:PORT, and then ?NAME=VALUE&NAME=VALUE");
    return read_parameters(url, NULL, NULL, error);
}

bool url_check(const char *url, struct error *error)
{
    for (const char *c = url; *c; c++) {
        if (*c == ' ' || iscntrl((unsigned char)*c))
            return fail(error, "expected a URL with no spaces in it");
    }
    struct url_parts parts = split(url);
    if (!has_scheme(url, "srt:") && strcasestr(url, "passphrase="))
        return fail(error, "expected srt:// with a passphrase: nothing else takes one");
    // To log in, FFmpeg calls a second time, and then checks no certificate.
    if (has_scheme(url, "rtmps:") && parts.user != parts.host)
        return fail(error, "expected no NAME:PASSWORD@ after rtmps://");
    if (!(is_rtmp(url) && parts.port == parts.rest) && !has_valid_port(&parts))
        return fail(error, "expected HOST:PORT, with a port from 1 to %d", PORT_MAX);
    if (!(is_rtmp(url) ? check_rtmp(&parts, error) : check_srt_or_udp(url, &parts, error)))
        return false;
    return parts.host != parts.port || url_listens(url) ||
           fail(error, "expected a host after " SEPARATOR);
}

// The application may have an instance after it, as in /live/room/KEY. The key is all the rest,
// even with a slash in its own parameters.
static void give_rtmp_names(const char *path, url_parameter_fn *option, void *data)
{
    char application[PATH_MAX];
    TEXT_COPY(application, path + 1);
    char *end = strchr(application, '/');
    if (!end)
        return;
    char *instance_end = end + 1 + strcspn(end + 1, "/:?");
    if (*instance_end == '/')
        end = instance_end;
    *end = '\0';
    option(data, "rtmp_app", application);
    option(data, "rtmp_playpath", end + 1);
}

static void append_parameter(void *address, const char *name, const char *value)
{
    text_append(address, PATH_MAX, "%c%s=%s", strchr(address, '?') ? '&' : '?', name, value);
}

void url_for_ffmpeg(const char *url, char address[PATH_MAX], url_parameter_fn *option, void *data)
{
    struct url_parts parts = split(url);
    struct error unused;
    address[0] = '\0';
    text_append(address, PATH_MAX, "%.*s", (int)(parts.rest - url), url);
    if (is_rtmp(url)) {
        text_append(address, PATH_MAX, "%s", parts.rest);
        give_rtmp_names(parts.rest, option, data);
    } else if (has_scheme(url, "srt:")) {
        read_parameters(url, option, data, &unused);
    } else { // not each of UDP's parameters is also an option
        read_parameters(url, append_parameter, address, &unused);
    }
}

void url_show(const char *url, char *text, size_t size)
{
    struct url_parts parts = split(url);
    text[0] = '\0';
    text_append(text, size, "%.*s", (int)(parts.user - url), url);
    // In user:12/34@host, what looks like the host is half a password.
    if (parts.rest[0] == '/' && parts.user == parts.host && strchr(parts.rest, '@'))
        text_append(text, size, "...");
    else
        text_append(text, size, "%.*s%s", (int)(parts.rest - parts.host), parts.host,
                    *parts.rest ? "/..." : "");
}

static size_t run_length(const char *text)
{
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || text[length] & 0x80)
        length++;
    return length;
}

// Whether a run of letters and digits is one of the secret's, or a telling piece of one, or has one
// in it: messages cut, decode and join what they quote.
static bool gives_away(const char *run, size_t length, const char *secret, const char *end)
{
    for (size_t part = 0; secret < end; secret += part + 1) {
        part = run_length(secret);
        if (((length == part || length >= TELLING_LENGTH) && memmem(secret, part, run, length)) ||
            (part >= TELLING_LENGTH && memmem(run, length, secret, part)))
            return true;
    }
    return false;
}

static bool word_gives_away(const char *word, const char *end, const struct url_parts *parts)
{
    for (size_t length = 0; word < end; word += length + 1) {
        length = run_length(word);
        if (length && (gives_away(word, length, parts->user, parts->host) ||
                       gives_away(word, length, parts->rest, strchr(parts->rest, '\0'))))
            return true;
    }
    return false;
}

void url_censor(const char *url, const char *message, char *text, size_t size)
{
    struct url_parts parts = split(url);
    text[0] = '\0';
    for (const char *word = message; *word;) {
        const char *end = word + strcspn(word, " ");
        if (word_gives_away(word, end, &parts))
            text_append(text, size, "...");
        else
            text_append(text, size, "%.*s", (int)(end - word), word);
        text_append(text, size, "%.1s", end);
        word = end + (*end != '\0');
    }
}
