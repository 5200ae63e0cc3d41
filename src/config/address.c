#include "config/address.h"

#include <arpa/inet.h>

#include "base/text.h"
#include "config/values.h"

static bool parse_address(UNUSED const struct key *key, const char *text, void *field,
                          struct error *error)
{
    struct address address = {0};
    if (*text && !is_one_of("none", text)) {
        const char *colon = strrchr(text, ':');
        char *end = NULL;
        long port = colon ? strtol(colon + 1, &end, 10) : 0;
        snprintf(address.host, sizeof address.host, "%.*s", colon ? (int)(colon - text) : 0, text);
        if (!colon || port < 0 || port > UINT16_MAX || *end ||
            inet_pton(AF_INET, address.host, &(struct in_addr){0}) != 1)
            return fail(error, "expected ADDRESS:PORT, such as 127.0.0.1:8420");
        address.port = (int)port;
    }
    *(struct address *)field = address;
    return true;
}

static void format_address(const void *field, char *text, size_t size)
{
    const struct address *address = field;
    text_copy(text, size, address->host);
    if (address->host[0])
        text_append(text, size, ":%d", address->port);
}
const struct value_type address_value = {parse_address, format_address};
