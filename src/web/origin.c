#include "web/origin.h"

#include <string.h>
#include <strings.h>

#include "config/address.h"

// With any port, since a tunnel's end has one of its own.
static bool names_loopback(const char *host)
{
    struct address address;
    return address_parse(&address, host, 80) && address_is_loopback(&address);
}

bool origin_is_allowed(const char *host, const char *origin, bool is_tls, struct error *error)
{
    // A site can make its own name lead to this machine, and is then its own origin. With TLS the
    // certificate gives that away.
    if (!is_tls && !names_loopback(host))
        return fail(error, "without TLS, the address must be localhost, 127.0.0.1 or [::1]");
    const char *scheme = is_tls ? "https://" : "http://";
    size_t length = strlen(scheme);
    return !*origin ||
           (strncasecmp(origin, scheme, length) == 0 && strcasecmp(origin + length, host) == 0) ||
           fail(error, "the request comes from another site");
}
