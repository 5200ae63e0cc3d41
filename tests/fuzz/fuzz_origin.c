// The Host and Origin headers, a line each. Anyone who reaches the port can send them. The same
// lines then serve as a peer's address, and as the networks of `[web] proxy`.
#include "config/proxy.h"
#include "daemon/web/http/origin.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct input input = {bytes, size};
    char *host = take_line(&input), *origin = take_line(&input);
    for (int is_tls = 0; is_tls <= 1; is_tls++) {
        struct error error = spoilt_error();
        if (origin_is_allowed(host, origin, is_tls, 8420, &error))
            REQUIRE(!*origin || strcasestr(origin, host));
        else
            REQUIRE(is_explained(&error));
    }
    if (networks_include(origin, host))
        REQUIRE(networks_include(host, host) && !networks_include("", host));
    free(host);
    free(origin);
    return 0;
}
