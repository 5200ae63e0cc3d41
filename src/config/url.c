#include "config/url.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#define SEPARATOR "://"

enum {
    PORT_MAX = 65535,
    PASSPHRASE_MIN = 10, // SRT's limits
    PASSPHRASE_MAX = 79,
    TELLING_LENGTH = 4 // a shorter piece of a secret could be any word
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

// The value of ?name= or &name=, up to the end of the URL; or NULL.
static const char *parameter(const char *url, const char *name)
{
    size_t length = strlen(name);
    for (const char *mark = strchr(url, '?'); mark; mark = strchr(mark + 1, '&')) {
        if (strncmp(mark + 1, name, length) == 0 && mark[1 + length] == '=')
            return mark + length + 2;
    }
    return NULL;
}

static bool has_scheme(const char *url, const char *scheme)
{
    return strncasecmp(url, scheme, strlen(scheme)) == 0;
}

bool is_url(const char *text)
{
    return strstr(text, SEPARATOR) != NULL;
}

bool url_listens(const char *url)
{
    const char *mode = parameter(url, "mode");
    return has_scheme(url, "srt:") && mode && strncmp(mode, "listener", strlen("listener")) == 0;
}

static bool has_valid_port(const struct url_parts *parts)
{
    char *end = NULL;
    bool has_digit = *parts->port == ':' && isdigit((unsigned char)parts->port[1]);
    long port = has_digit ? strtol(parts->port + 1, &end, 10) : 0;
    return end == parts->rest && port >= 1 && port <= PORT_MAX;
}

bool url_check(const char *url, struct error *error)
{
    for (const char *c = url; *c; c++) {
        if (*c == ' ' || iscntrl((unsigned char)*c))
            return fail(error, "expected a URL with no spaces in it");
    }
    struct url_parts parts = split(url);
    bool is_rtmp = has_scheme(url, "rtmp:");
    if (parts.host == parts.port && !url_listens(url))
        return fail(error, "expected a host after " SEPARATOR);
    if (!(is_rtmp && parts.port == parts.rest) && !has_valid_port(&parts))
        return fail(error, "expected HOST:PORT, with a port from 1 to %d", PORT_MAX);
    if (is_rtmp && (parts.rest[0] != '/' || !parts.rest[1]))
        return fail(error, "expected rtmp://HOST/APPLICATION/KEY");
    const char *passphrase = has_scheme(url, "srt:") ? parameter(url, "passphrase") : NULL;
    size_t length = passphrase ? strcspn(passphrase, "&") : 0;
    if (length && (length < PASSPHRASE_MIN || length > PASSPHRASE_MAX))
        return fail(error, "expected a passphrase of %d to %d characters", PASSPHRASE_MIN,
                    PASSPHRASE_MAX);
    return true;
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
