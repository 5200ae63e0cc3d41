#include "config/address.h"

#include <arpa/inet.h>
#include <strings.h>

#include "base/text.h"
#include "config/values.h"

#define LOOPBACK "127.0.0.1"
#define DIGITS "0123456789"

enum {
    WEB_USUAL_PORT = 8420
};

static bool parse_port(int *port, const char *text)
{
    size_t digits = strspn(text, DIGITS);
    *port = digits > 0 && digits <= 5 && !text[digits] ? (int)strtol(text, NULL, 10) : -1;
    return *port >= 0 && *port <= UINT16_MAX;
}

// Leaves it in the one spelling that the other functions compare.
static bool parse_host(struct address *address, int family, const char *text, size_t length)
{
    char host[sizeof address->host];
    struct in6_addr number;
    if (length >= sizeof host)
        return false;
    text_copy(host, length + 1, text);
    return inet_pton(family, strcasecmp(host, "localhost") == 0 ? LOOPBACK : host, &number) == 1 &&
           inet_ntop(family, &number, address->host, sizeof address->host);
}

bool address_parse(struct address *address, const char *text, int default_port)
{
    bool is_v6 = text[0] == '[';
    const char *host = text + is_v6;
    size_t length = strcspn(host, is_v6 ? "]" : ":");
    *address = (struct address){.port = default_port};
    if ((is_v6 && !host[length]) || !parse_host(address, is_v6 ? AF_INET6 : AF_INET, host, length))
        return false;
    const char *rest = host + length + is_v6;
    return !*rest || (*rest == ':' && parse_port(&address->port, rest + 1));
}

struct address_text address_text(const struct address *address)
{
    struct address_text text = {""};
    text_append(text.text, sizeof text.text, strchr(address->host, ':') ? "[%s]:%d" : "%s:%d",
                address->host, address->port);
    return text;
}

bool address_is_loopback(const struct address *address)
{
    return strncmp(address->host, "127.", 4) == 0 || strcmp(address->host, "::1") == 0;
}

bool address_is_wildcard(const struct address *address)
{
    return strcmp(address->host, "0.0.0.0") == 0 || strcmp(address->host, "::") == 0;
}

// A port alone stays on this machine: opening it to the network takes an address.
static bool parse_bare(struct address *address, const char *text, int usual_port)
{
    *address = (struct address){LOOPBACK, usual_port};
    if (strcmp(text, "::") != 0 && strcmp(text, "::1") != 0)
        return parse_port(&address->port, text + (text[0] == ':')) ||
               address_parse(address, text, usual_port);
    // Of other IPv6 addresses without brackets, the last part might be meant as a port.
    *address = (struct address){.port = usual_port};
    TEXT_COPY(address->host, text);
    return true;
}

// What is copied from a browser has a scheme and a slash.
static bool parse_value(UNUSED const struct key *key, const char *text, void *field,
                        struct error *error)
{
    struct address address = {0};
    bool says_plain = strncasecmp(text, "http://", strlen("http://")) == 0;
    bool says_tls = strncasecmp(text, "https://", strlen("https://")) == 0;
    char bare[sizeof(struct address_text)];
    TEXT_COPY(bare, says_plain || says_tls ? strchr(text, '/') + 2 : text);
    char *slash = strchr(bare, '/');
    if (slash && !slash[1])
        *slash = '\0';
    if (*text && !is_one_of("none no off", text) && !parse_bare(&address, bare, WEB_USUAL_PORT))
        return fail(error, "expected ADDRESS:PORT with a numeric address, such as 127.0.0.1:8420 "
                           "for this machine, or 0.0.0.0:8420 or [::]:8420 for the network");
    if (says_plain && !address_is_loopback(&address))
        return fail(error, "expected no http://, as an address for the network always has TLS");
    if (says_tls && address_is_loopback(&address))
        return fail(error, "expected no https://: on loopback, [web] certificate turns TLS on");
    *(struct address *)field = address;
    return true;
}

static bool parse_moonlight(UNUSED const struct key *key, const char *text, void *field,
                            struct error *error)
{
    struct address address = {0};
    const int lowest = 1 - MOONLIGHT_HTTPS, highest = UINT16_MAX - MOONLIGHT_RTSP;
    if (*text && !is_one_of("none no off", text) &&
        !parse_bare(&address, text, MOONLIGHT_USUAL_PORT))
        return fail(error,
                    "expected a numeric address, such as 0.0.0.0 or [::] for the network, "
                    "and after it :PORT unless that is %d",
                    MOONLIGHT_USUAL_PORT);
    if (address.host[0] && (address.port < lowest || address.port > highest))
        return fail(error, "expected a port from %d to %d: the others follow from it", lowest,
                    highest);
    *(struct address *)field = address;
    return true;
}

static void format_value(const void *field, char *text, size_t size)
{
    const struct address *address = field;
    text_copy(text, size, address->host[0] ? address_text(address).text : "");
}

const struct value_type address_value = {parse_value, format_value};
const struct value_type moonlight_address_value = {parse_moonlight, format_value};
