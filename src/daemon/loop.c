#include "daemon/loop.h"

#include <signal.h>
#include <string.h>

static int watch_signal(sd_event *loop, int number, sd_event_signal_handler_t on_signal, void *data)
{
    CLEANUP(sd_event_source_unrefp) sd_event_source *source = NULL;
    int result = sd_event_add_signal(loop, &source, number, on_signal, data);
    // When the engine gets the same SIGTERM, ours comes first, and its end is no failure.
    if (result >= 0)
        result = sd_event_source_set_priority(source, SD_EVENT_PRIORITY_IMPORTANT);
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
    // The loop itself tells systemd that it is alive, so that stops when the loop does.
    if (result >= 0)
        result = sd_event_set_watchdog(*loop, true);
    return result >= 0 || fail(error, "cannot make the event loop: %s", strerror(-result));
}
