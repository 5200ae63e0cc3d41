// The Host and Origin headers, a line each. Anyone who reaches the port can send them.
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
    free(host);
    free(origin);
    return 0;
}
