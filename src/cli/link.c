// `punktd link`: the URL alone on standard output, and what else a user needs on standard error.
#include <pwd.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/cli.h"
#include "config/address.h"
#include "daemon/control_socket.h"

// SSH_CONNECTION holds the client's address and port, then the server's.
static void suggest_tunnel(const struct address *bound)
{
    const char *connection = getenv("SSH_CONNECTION");
    const struct passwd *user = getpwuid(getuid());
    char server[64] = "HOST", port[8] = "22";
    if (!address_is_loopback(bound) || !(connection || getenv("SSH_CLIENT") || getenv("SSH_TTY")))
        return;
    if (connection)
        sscanf(connection, "%*s %*s %63[0-9a-fA-F.:] %7[0-9]", server, port);
    bool is_usual_port = strcmp(port, "22") == 0;
    log_info("to open the link on your own machine, run there: ssh -L %d:%s %s%s%s%s@%s",
             bound->port, address_text(bound).text, is_usual_port ? "" : "-p ",
             is_usual_port ? "" : port, is_usual_port ? "" : " ", user ? user->pw_name : "USER",
             server);
}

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
    suggest_tunnel(&bound);
    return EXIT_SUCCESS;
}
