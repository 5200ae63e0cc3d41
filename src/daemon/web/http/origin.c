#include "daemon/web/http/origin.h"

#include <string.h>
#include <strings.h>

#include "config/address.h"

// With any port, since a tunnel's end has one of its own.
static bool names_loopback(const char *host)
{
    struct address address;
    return address_parse(&address, host, 80) && address_is_loopback(&address);
}

// What follows `scheme` and `host` in the origin; NULL if it does not begin with them.
static const char *after(const char *origin, const char *scheme, const char *host)
{
    size_t start = strlen(scheme), length = strlen(host);
    bool matches =
        strncasecmp(origin, scheme, start) == 0 && strncasecmp(origin + start, host, length) == 0;
    return matches ? origin + start + length : NULL;
}

static bool is_port_or_nothing(const char *text)
{
    return text &&
           (!*text || (text[0] == ':' && text[1] && !text[1 + strspn(text + 1, "0123456789")]));
}

// A browser names in Host any port but its scheme's usual one. So if none is named and the server's
// own is unusual, a proxy has dropped it, as nginx does with $host, and it cannot be compared.
static bool has_lost_port(const char *host, bool is_tls, int port)
{
    const char *colon = strrchr(host, ':');
    return *host && (!colon || strchr(colon, ']')) && port != (is_tls ? 443 : 80);
}

bool origin_is_allowed(const char *host, const char *origin, bool is_tls, int port,
                       struct error *error)
{
    // With DNS rebinding, another site's name leads to this machine and matches its own origin.
    // With TLS, the certificate's name stops that.
    if (!is_tls && !names_loopback(host))
        return fail(error, "without TLS, the address must be localhost, 127.0.0.1 or [::1]");
    const char *rest = after(origin, is_tls ? "https://" : "http://", host);
    if (!*origin || (rest && !*rest))
        return true;
    // The proxy may also have added TLS.
    return (has_lost_port(host, is_tls, port) &&
            is_port_or_nothing(rest ? rest : after(origin, "https://", host))) ||
           fail(error, "the request comes from another site");
}
