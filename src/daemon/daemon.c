#include "daemon/daemon.h"

#include <signal.h>
#include <systemd/sd-daemon.h>

#include "base/log.h"
#include "daemon/control.h"
#include "daemon/loop.h"
#include "daemon/requests.h"
#include "output/retired.h"

static int on_signal(UNUSED sd_event_source *source, const struct signalfd_siginfo *signal,
                     void *data)
{
    if (signal->ssi_signo == SIGHUP)
        requests_reload(data);
    else
        parts_quit(data, EXIT_SUCCESS);
    return 0;
}

int daemon_main(const struct config *config, const struct config_origin *origin)
{
    struct daemon *daemon = NEW(struct daemon);
    daemon->config = *config;
    daemon->origin = origin;
    daemon->exit_code = EXIT_FAILURE;
    log_set_field(LOG_INSTANCE, origin->instance);
    struct error error;
    struct control *control = NULL;
    if (loop_create(&daemon->loop, on_signal, daemon, &error))
        control = control_create(daemon->loop, origin->instance, requests_answer, daemon, &error);
    if (control && parts_start(daemon, &error)) {
        sd_notify(0, "READY=1");
        sd_event_loop(daemon->loop);
    } else {
        log_error("%s", error.text);
    }

    int exit_code = daemon->exit_code;
    parts_finish(daemon);
    control_destroy(control);
    sd_event_unref(daemon->loop);
    free(daemon);
    return retired_outputs_finish() ? exit_code : EXIT_FAILURE;
}
