#include "web/tunnel.h"

#include <pwd.h>

#include "base/log.h"
#include "config/address.h"

// SSH_CONNECTION holds the client's address and port, then the server's.
void tunnel_suggest(const struct address *bound)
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
