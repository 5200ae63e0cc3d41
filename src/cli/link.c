// `punktd link`: the URL alone on standard output, and what else a user needs on standard error.
#include "base/log.h"
#include "base/text.h"
#include "cli/cli.h"
#include "daemon/control.h"
#include "daemon/web/web.h"

int command_link(const struct invocation *invocation)
{
    struct error error = {.text = "the daemon's answer has no link"};
    json_auto_t *reply = control_ask(invocation->instance,
                                     json_pack("{ss sb sb}", "command", "link", "view_only",
                                               invocation->view_only, "rotate", invocation->rotate),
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
