// `punktd link`: the URL alone on standard output, and what else a user needs on standard error.
#include "base/log.h"
#include "base/text.h"
#include "cli/cli.h"
#include "daemon/client/devices.h"
#include "daemon/control.h"
#include "daemon/web/web.h"

int command_link(const struct invocation *invocation)
{
    struct error error = {.text = "the daemon's answer has no link"};
    int64_t seconds = 0;
    if (invocation->expires && !invocation->device) {
        log_error("--expires needs --for NAME: only a link for one person can expire");
        return EXIT_USAGE;
    }
    if (invocation->expires && !lifetime_parse(&seconds, invocation->expires, &error)) {
        log_error("--expires: %s", error.text);
        return EXIT_USAGE;
    }
    if (invocation->device && !device_name_check(invocation->device, &error)) {
        log_error("--for: %s", error.text);
        return EXIT_USAGE;
    }
    json_auto_t *reply =
        control_ask(invocation->instance,
                    json_pack("{ss sb sb ss* sI}", "command", "link", "view_only",
                              invocation->view_only, "rotate", invocation->rotate, "name",
                              invocation->device, "seconds", (json_int_t)seconds),
                    &error);
    const char *url = NULL, *host = NULL;
    struct address bound = {0};
    if (json_unpack(reply, "{ss ss si}", "url", &url, "host", &host, "port", &bound.port) != 0) {
        log_error("%s", error.text);
        return EXIT_FAILURE;
    }
    TEXT_COPY(bound.host, host);
    puts(url);
    const char *fingerprint = json_string_value(json_object_get(reply, "fingerprint"));
    if (fingerprint)
        log_info("the certificate's SHA-256 fingerprint is %s", fingerprint);
    web_suggest_tunnel(&bound);
    return EXIT_SUCCESS;
}
