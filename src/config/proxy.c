#include "config/proxy.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <strings.h>

#include "base/text.h"

#define SEPARATORS ", \t"

struct network {
    int family, bits;
    uint8_t bytes[16];
};

static bool parse_network(struct network *network, char *text)
{
    char *prefix = text, *end = NULL;
    const char *host = strsep(&prefix, "/");
    network->family = strchr(host, ':') ? AF_INET6 : AF_INET;
    int most = network->family == AF_INET6 ? 128 : 32;
    long bits = prefix ? strtol(prefix, &end, 10) : most;
    network->bits = bits >= 1 && bits <= most && (!prefix || !*end) ? (int)bits : 0;
    return network->bits &&
           inet_pton(network->family, strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host,
                     network->bytes) == 1;
}

// Takes the next off the list. After the last, or one that is malformed, it returns false.
static bool next_network(const char **list, struct network *network)
{
    char text[64];
    *list += strspn(*list, SEPARATORS);
    size_t length = strcspn(*list, SEPARATORS);
    if (length == 0 || length >= sizeof text)
        return false;
    text_copy(text, length + 1, *list);
    bool is_read = parse_network(network, text);
    *list += is_read ? length : 0;
    return is_read;
}

static bool contains(const struct network *network, const struct network *host)
{
    int whole = network->bits / 8, rest = network->bits % 8;
    return network->family == host->family && memcmp(network->bytes, host->bytes, whole) == 0 &&
           (!rest || (network->bytes[whole] ^ host->bytes[whole]) >> (8 - rest) == 0);
}

bool networks_include(const char *networks, const char *host)
{
    struct network peer = {0}, network = {0};
    bool is_included = false, is_address = next_network(&host, &peer);
    while (is_address && next_network(&networks, &network))
        is_included |= contains(&network, &peer);
    return is_included;
}

static bool parse_networks(const struct key *key, const char *text, void *field,
                           struct error *error)
{
    const char *rest = text = is_one_of("none no off", text) ? "" : text;
    for (struct network network; next_network(&rest, &network);)
        continue;
    if (*rest)
        return fail(error, "expected the proxy's numeric address or its network, such as 10.0.0.5 "
                           "or 10.42.0.0/16; or several, with spaces between them");
    return parse_text(key, text, field, error);
}
const struct value_type networks_value = {parse_networks, format_text};

static bool parse_page_url(const struct key *key, const char *text, void *field,
                           struct error *error)
{
    size_t start = strncasecmp(text, "https://", 8) == 0 ? 8 : 0, length = strlen(text);
    bool is_plain = !strpbrk(text, " #?\"'<>");
    for (const char *c = text; *c; c++)
        is_plain &= isgraph((unsigned char)*c) != 0;
    if (length && (!start || !text[start] || text[start] == '/' || !is_plain))
        return fail(error, "expected the page's address as browsers reach it, such as "
                           "https://desk.example.org/");
    char whole[PATH_MAX];
    snprintf(whole, sizeof whole, "%s%s", text, length && text[length - 1] != '/' ? "/" : "");
    return parse_text(key, whole, field, error);
}
const struct value_type page_url_value = {parse_page_url, format_text};
