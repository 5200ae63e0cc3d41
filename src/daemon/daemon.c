// Joins the parts: the desktop's target goes to the supervisor, and its packets to the consumers.
#include "daemon/daemon.h"

#include <signal.h>
#include <string.h>
#include <systemd/sd-daemon.h>

#include "base/limits.h"
#include "base/log.h"
#include "daemon/consumers.h"
#include "daemon/control.h"
#include "daemon/demand.h"
#include "daemon/loop.h"
#include "daemon/reload.h"
#include "daemon/supervisor.h"
#include "daemon/wake_lock.h"
#include "desktop/desktop.h"
#include "desktop/token.h"
#include "output/outputs.h"
#include "share/share.h"
#include "web/web.h"

// The outputs come last, since a refused reload cannot take back the end of a recording.
static const struct consumer_type *const consumer_types[] = {&web_consumer, &share_consumer,
                                                             &outputs_consumer, NULL};

struct daemon {
    struct config config;
    const struct config_origin *origin;
    sd_event *loop;
    struct status status;
    struct control *control;
    struct supervisor *supervisor;
    struct consumers *consumers;
    struct demand demand; // theirs, as the supervisor was last told
    struct desktop *desktop;
    struct reload reload;
    struct wake_lock wake_lock;
    bool quitting;
    int exit_code;
};

static void set_state(struct daemon *daemon, enum state state, const char *detail)
{
    if (status_set_state(&daemon->status, state, detail))
        log_info("%s", detail);
    if (state == STATE_STREAMING)
        wake_lock_hold(&daemon->wake_lock, desktop_private_folder(daemon->desktop));
    else if (state == STATE_WAITING)
        wake_lock_release_soon(&daemon->wake_lock);
    else
        wake_lock_release(&daemon->wake_lock);
}

// The loop ends once the engine has handed over its last packets.
static void quit(struct daemon *daemon, int exit_code)
{
    if (daemon->quitting)
        return;
    daemon->quitting = true;
    daemon->exit_code = exit_code;
    sd_notify(0, "STOPPING=1");
    reload_cancel(&daemon->reload);
    supervisor_want_engine(daemon->supervisor, false);
}

static void on_engine_stopped(void *data)
{
    struct daemon *daemon = data;
    if (daemon->quitting)
        sd_event_exit(daemon->loop, 0);
    else if (daemon->status.source)
        set_state(daemon, STATE_IDLE,
                  daemon->config.listen.host[0]
                      ? "idle: no viewer is connected"
                      : "idle: nothing consumes the picture; set [web] listen or [record] path");
}

static void on_fatal(void *data, const char *reason)
{
    log_error("%s", reason);
    quit(data, EXIT_FAILURE);
}

static void on_engine_started(void *data)
{
    consumers_note_engine(((struct daemon *)data)->consumers);
}

static void on_packet(void *data, const struct video_packet *packet)
{
    struct daemon *daemon = data;
    if (!consumers_demand(daemon->consumers).frames) {
        // The monitor exists and the encoder works. Without an engine the GPU is left in peace.
        supervisor_want_engine(daemon->supervisor, false);
        return;
    }
    consumers_write(daemon->consumers, packet);
    if (packet->keyframe && daemon->status.source) {
        const struct choice_report *choice = &daemon->status.choice;
        struct error detail;
        error_set(&detail, "streaming %dx%d through route %s (%s) and encoder %s", choice->width,
                  choice->height, choice->route, choice->device, choice->encoder);
        set_state(daemon, STATE_STREAMING, detail.text);
    }
}

static void on_engine_waiting(void *data, const char *reason)
{
    set_state(data, STATE_WAITING, reason);
}

static void forget_target(struct daemon *daemon)
{
    daemon->status.source = NULL;
    supervisor_set_target(daemon->supervisor, NULL);
    consumers_set_target(daemon->consumers, NULL);
    // The next desktop may be another, and has to be asked anew.
    wake_lock_release(&daemon->wake_lock);
}

static void on_target_lost(void *data)
{
    struct daemon *daemon = data;
    forget_target(daemon);
    desktop_retry(daemon->desktop);
}

static void on_connection_needed(void *data)
{
    desktop_open_connection(((struct daemon *)data)->desktop);
}

static void on_desktop_ready(void *data, const char *source, const struct capture_target *target)
{
    struct daemon *daemon = data;
    daemon->status.source = source;
    supervisor_set_target(daemon->supervisor, target);
    consumers_set_target(daemon->consumers, target);
    if (!daemon->quitting)
        supervisor_want_engine(daemon->supervisor, true);
}

static void on_desktop_waiting(void *data, const char *reason)
{
    forget_target(data);
    set_state(data, STATE_WAITING, reason);
}

static void on_desktop_connection(void *data, int fd)
{
    supervisor_pass_connection(((struct daemon *)data)->supervisor, fd);
}

static void on_keyframe_wanted(void *data)
{
    supervisor_request_keyframe(((struct daemon *)data)->supervisor);
}

static void on_reader(void *data, int fd)
{
    supervisor_pass_reader(((struct daemon *)data)->supervisor, fd);
}

static void on_sharing(void *data, const char *trouble)
{
    share_note_trouble(consumers_find(((struct daemon *)data)->consumers, &share_consumer),
                       trouble);
}

static void on_demand(void *data, const struct demand *demand)
{
    struct daemon *daemon = data;
    if (daemon->quitting)
        return;
    daemon->demand = *demand;
    supervisor_set_demand(daemon->supervisor, demand);
    // An engine that has yet to make the monitor and prove the encoder goes on until it has.
    if (demand->frames || daemon->status.state == STATE_STREAMING)
        supervisor_want_engine(daemon->supervisor, demand->frames);
}

static void on_consumers_ended(void *data, bool failed)
{
    quit(data, failed ? EXIT_FAILURE : EXIT_SUCCESS);
}

static json_t *describe(void *data)
{
    struct daemon *daemon = data;
    daemon->status.inhibited = inhibitor_granted(daemon->wake_lock.inhibitor);
    daemon->status.bitrate_now = demand_pace(&daemon->demand, daemon->status.bitrate).bitrate;
    json_t *status = status_to_json(&daemon->status);
    consumers_describe(daemon->consumers, status);
    return status;
}

static void on_status_changed(void *data)
{
    consumers_note_state(((struct daemon *)data)->consumers);
}

static void restart_session(struct daemon *daemon)
{
    on_desktop_waiting(daemon, "asking the desktop again");
    desktop_restart(daemon->desktop);
}

// What the difference does not touch goes on undisturbed.
static bool apply_config(void *data, const struct config *config, struct error *error)
{
    struct daemon *daemon = data;
    if (!consumers_configure(daemon->consumers, config, &daemon->config, error))
        return false;
    unsigned effects = config_compare(&daemon->config, config);
    daemon->config = *config;
    if ((effects & EFFECT_SESSION) || desktop_wants_restart(daemon->desktop))
        restart_session(daemon);
    supervisor_set_bitrate(daemon->supervisor, config->bitrate);
    if (effects & EFFECT_ENGINE)
        supervisor_restart(daemon->supervisor);
    else
        supervisor_look_for_better(daemon->supervisor);
    return true;
}

static void start_reload(struct daemon *daemon)
{
    if (!daemon->quitting)
        reload_start(&daemon->reload, supervisor_offer(daemon->supervisor));
}

static bool forget_permission(struct daemon *daemon, struct error *error)
{
    const char *source = daemon->status.source;
    if (!source || strcmp(source, "portal") == 0)
        restart_session(daemon);
    return token_forget(daemon->origin->instance, error);
}

static bool obey(struct daemon *daemon, const json_t *request, struct error *error)
{
    const char *command = "";
    int bitrate = 0;
    json_unpack((json_t *)request, "{ss s?i}", "command", &command, "bitrate", &bitrate);
    if (strcmp(command, "keyframe") == 0)
        supervisor_request_keyframe(daemon->supervisor);
    else if (strcmp(command, "bitrate") == 0 && bitrate >= BITRATE_MIN && bitrate <= BITRATE_MAX)
        supervisor_set_bitrate(daemon->supervisor, bitrate);
    else if (strcmp(command, "reload") == 0)
        start_reload(daemon);
    else if (strcmp(command, "forget") == 0)
        return forget_permission(daemon, error);
    else if (strcmp(command, "status") != 0)
        return fail(error, "the daemon does not understand this request");
    return true;
}

static json_t *on_command(void *data, const json_t *request, struct error *error)
{
    struct daemon *daemon = data;
    const char *command = "";
    int view_only = false, rotate = false;
    json_unpack((json_t *)request, "{ss s?b s?b}", "command", &command, "view_only", &view_only,
                "rotate", &rotate);
    if (strcmp(command, "link") == 0)
        return web_link(consumers_find(daemon->consumers, &web_consumer), view_only, rotate, error);
    return obey(daemon, request, error) ? describe(daemon) : NULL;
}

static int on_signal(UNUSED sd_event_source *source, const struct signalfd_siginfo *signal,
                     void *data)
{
    if (signal->ssi_signo == SIGHUP)
        start_reload(data);
    else
        quit(data, EXIT_SUCCESS);
    return 0;
}

static bool start(struct daemon *daemon, struct error *error)
{
    static const struct supervisor_events supervisor_events = {
        on_engine_started,    on_packet, on_engine_waiting, on_target_lost,
        on_connection_needed, on_fatal,  on_engine_stopped, on_sharing};
    static const struct consumers_events consumers_events = {
        on_demand, on_keyframe_wanted, on_consumers_ended, describe, on_reader};
    static const struct desktop_events desktop_events = {on_desktop_ready, on_desktop_waiting,
                                                         on_desktop_connection};
    const struct config *config = &daemon->config;
    const char *instance = daemon->origin->instance;
    struct status *status = &daemon->status;
    if (!loop_create(&daemon->loop, on_signal, daemon, error))
        return false;
    sd_event *loop = daemon->loop;
    daemon->control = control_create(loop, instance, on_command, daemon, error);
    if (!daemon->control)
        return false;

    *status = (struct status){on_status_changed, .data = daemon};
    daemon->reload = (struct reload){daemon->origin, config, status, apply_config, .data = daemon};
    reload_init(&daemon->reload, loop);
    wake_lock_init(&daemon->wake_lock, loop);
    daemon->supervisor =
        supervisor_create(loop, config, instance, status, &supervisor_events, daemon);
    daemon->desktop = desktop_create(loop, config, instance, &desktop_events, daemon);
    daemon->consumers = consumers_create(&(struct consumers_setup){
        consumer_types, loop, instance, daemon->desktop, status, &consumers_events, daemon});
    status_set_state(status, STATE_WAITING, "starting");
    // Without waiting for the desktop: an encoder that cannot work should be heard of at once.
    supervisor_want_engine(daemon->supervisor, true);
    return consumers_configure(daemon->consumers, config, NULL, error);
}

int daemon_main(const struct config *config, const struct config_origin *origin)
{
    struct daemon *daemon = NEW(struct daemon);
    daemon->config = *config;
    daemon->origin = origin;
    daemon->exit_code = EXIT_FAILURE;
    log_set_field(LOG_INSTANCE, origin->instance);
    struct error error;
    if (start(daemon, &error)) {
        sd_notify(0, "READY=1");
        sd_event_loop(daemon->loop);
    } else {
        log_error("%s", error.text);
    }

    int exit_code = daemon->exit_code;
    wake_lock_finish(&daemon->wake_lock);
    supervisor_destroy(daemon->supervisor);
    consumers_destroy(daemon->consumers);
    desktop_destroy(daemon->desktop);
    control_destroy(daemon->control);
    sd_event_unref(daemon->loop);
    free(daemon);
    return exit_code;
}
