#include "daemon/loop.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>

static int watch_signal(sd_event *loop, int number, sd_event_signal_handler_t on_signal, void *data)
{
    CLEANUP(sd_event_source_unrefp) sd_event_source *source = NULL;
    int result = sd_event_add_signal(loop, &source, number, on_signal, data);
    // The engine may get the same SIGTERM. Handling ours first keeps its exit from counting as a
    // crash.
    if (result >= 0)
        result = sd_event_source_set_priority(source, SD_EVENT_PRIORITY_IMPORTANT);
    return result < 0 ? result : sd_event_source_set_floating(source, true);
}

static int on_hangup(sd_event_source *source, UNUSED int fd, UNUSED uint32_t events,
                     UNUSED void *data)
{
    kill(getpid(), SIGTERM);
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

// The daemon must not go on unseen once its terminal is closed. SIGHUP cannot tell that, as it also
// asks for a reload. Under nohup, which ignores it, the user wants the daemon to stay.
static int watch_terminal(sd_event *loop)
{
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    int terminal =
        hangup.sa_handler == SIG_IGN ? -1 : open("/dev/tty", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (terminal < 0)
        return 0;
    CLEANUP(sd_event_source_unrefp) sd_event_source *source = NULL;
    int result = sd_event_add_io(loop, &source, terminal, EPOLLHUP, on_hangup, NULL);
    if (result >= 0)
        result = sd_event_source_set_io_fd_own(source, true);
    return result < 0 ? result : sd_event_source_set_floating(source, true);
}

bool loop_create(sd_event **loop, sd_event_signal_handler_t on_signal, void *data,
                 struct error *error)
{
    static const int watched[] = {SIGTERM, SIGINT, SIGHUP};
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    for (size_t i = 0; i < ARRAY_SIZE(watched); i++)
        sigaddset(&blocked, watched[i]);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    int result = sd_event_new(loop);
    for (size_t i = 0; i < ARRAY_SIZE(watched) && result >= 0; i++)
        result = watch_signal(*loop, watched[i], on_signal, data);
    if (result >= 0)
        result = watch_terminal(*loop);
    // The loop itself tells systemd that it is alive, so that stops when the loop does.
    if (result >= 0)
        result = sd_event_set_watchdog(*loop, true);
    return result >= 0 || fail(error, "cannot make the event loop: %s", strerror(-result));
}
