#include "daemon/parts.h"

#include <systemd/sd-daemon.h>

#include "base/log.h"
#include "base/text.h"
#include "desktop/desktop.h"
#include "output/outputs.h"
#include "share/share.h"
#include "web/web.h"

// The outputs come last, since a refused reload cannot take back the end of a recording.
static const struct consumer_type *const consumer_types[] = {&web_consumer, &share_consumer,
                                                             &outputs_consumer, NULL};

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

void parts_quit(struct daemon *daemon, int exit_code)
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
    parts_quit(data, EXIT_FAILURE);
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
    struct video_packet named = *packet;
    TEXT_COPY(named.encoder, daemon->status.choice.encoder);
    consumers_write(daemon->consumers, &named);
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

// An output undoes a viewer's scale, but leaves alone one that only the user can have set.
static void follow_scale(struct daemon *daemon, const struct demand *demand)
{
    daemon->was_scaled |= demand->monitor_size.width && demand->monitor_scale > 1;
    if (demand->as_configured && daemon->was_scaled)
        desktop_request_scale(daemon->desktop, daemon->config.monitor_size, 1);
    else
        desktop_request_scale(daemon->desktop, demand->monitor_size, demand->monitor_scale);
}

static void on_demand(void *data, const struct demand *demand)
{
    struct daemon *daemon = data;
    if (daemon->quitting)
        return;
    follow_scale(daemon, demand);
    supervisor_set_demand(daemon->supervisor, demand);
    // An engine that has yet to make the monitor and prove the encoder goes on until it has.
    if (demand->frames || daemon->status.state == STATE_STREAMING)
        supervisor_want_engine(daemon->supervisor, demand->frames);
}

static void on_consumers_ended(void *data, bool failed)
{
    parts_quit(data, failed ? EXIT_FAILURE : EXIT_SUCCESS);
}

json_t *parts_describe(struct daemon *daemon)
{
    daemon->status.inhibited = inhibitor_granted(daemon->wake_lock.inhibitor);
    json_t *status = status_to_json(&daemon->status);
    consumers_describe(daemon->consumers, status);
    return status;
}

static json_t *on_status_wanted(void *data)
{
    return parts_describe(data);
}

static void on_status_changed(void *data)
{
    consumers_note_state(((struct daemon *)data)->consumers);
}

void parts_restart_session(struct daemon *daemon)
{
    on_desktop_waiting(daemon, "asking the desktop again");
    desktop_restart(daemon->desktop);
}

// Each protocol that takes input or the clipboard has its say here.
static void tell_wanted(struct daemon *daemon)
{
    const struct config *config = &daemon->config;
    bool has_web = config->listen.host[0];
    desktop_set_wanted(daemon->desktop, has_web && config->input, has_web && config->clipboard);
}

// What the difference does not touch goes on undisturbed.
static bool apply_config(void *data, const struct config *config, struct error *error)
{
    struct daemon *daemon = data;
    if (!consumers_configure(daemon->consumers, config, &daemon->config, error))
        return false;
    unsigned effects = config_compare(&daemon->config, config);
    daemon->config = *config;
    tell_wanted(daemon);
    if ((effects & EFFECT_SESSION) || desktop_wants_restart(daemon->desktop))
        parts_restart_session(daemon);
    supervisor_set_bitrate(daemon->supervisor, config->bitrate);
    if (effects & EFFECT_ENGINE)
        supervisor_restart(daemon->supervisor);
    else
        supervisor_look_for_better(daemon->supervisor);
    return true;
}

bool parts_start(struct daemon *daemon, struct error *error)
{
    static const struct supervisor_events supervisor_events = {
        on_engine_started,    on_packet, on_engine_waiting, on_target_lost,
        on_connection_needed, on_fatal,  on_engine_stopped, on_sharing};
    static const struct consumers_events consumers_events = {
        on_demand, on_keyframe_wanted, on_consumers_ended, on_status_wanted, on_reader};
    static const struct desktop_events desktop_events = {on_desktop_ready, on_desktop_waiting,
                                                         on_desktop_connection};
    const struct config *config = &daemon->config;
    const char *instance = daemon->origin->instance;
    struct status *status = &daemon->status;
    sd_event *loop = daemon->loop;
    *status = (struct status){on_status_changed, .data = daemon};
    daemon->reload = (struct reload){daemon->origin, config, status, apply_config, .data = daemon};
    reload_init(&daemon->reload, loop);
    wake_lock_init(&daemon->wake_lock, loop);
    daemon->supervisor =
        supervisor_create(loop, config, instance, status, &supervisor_events, daemon);
    daemon->desktop = desktop_create(loop, config, instance, &desktop_events, daemon);
    tell_wanted(daemon);
    daemon->consumers = consumers_create(&(struct consumers_setup){
        consumer_types, loop, instance, daemon->desktop, status, &consumers_events, daemon});
    status_set_state(status, STATE_WAITING, "starting");
    // Without waiting for the desktop: an encoder that cannot work should be heard of at once.
    supervisor_want_engine(daemon->supervisor, true);
    return consumers_configure(daemon->consumers, config, NULL, error);
}

void parts_finish(struct daemon *daemon)
{
    wake_lock_finish(&daemon->wake_lock);
    supervisor_destroy(daemon->supervisor);
    consumers_destroy(daemon->consumers);
    desktop_destroy(daemon->desktop);
}
