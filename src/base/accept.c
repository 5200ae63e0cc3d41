#include "base/accept.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/log.h"

#define PAUSE (100 * MILLISECOND)

int accept_from(sd_event_source *listener)
{
    int fd = accept4(sd_event_source_get_io_fd(listener), NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    // After these the connection still waits, and the loop would spin.
    bool starved =
        fd < 0 && (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM);
    bool was_starved = sd_event_source_get_ratelimit(listener, NULL, NULL) >= 0;
    if (starved && !was_starved)
        log_warning("cannot take a connection for now: %s", strerror(errno));
    if (starved != was_starved)
        sd_event_source_set_ratelimit(listener, starved ? PAUSE / MICROSECOND : 0, starved);
    return fd;
}
