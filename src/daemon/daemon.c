// Puts the daemon's parts together, and takes signals, commands and reloads to them.
#include "daemon/daemon.h"

#include <inttypes.h>
#include <signal.h>
#include <systemd/sd-daemon.h>

#include "base/json.h"
#include "base/limits.h"
#include "base/log.h"
#include "base/text.h"
#include "daemon/client/client.h"
#include "daemon/control.h"
#include "daemon/desktop/desktop.h"
#include "daemon/desktop/inhibitor.h"
#include "daemon/loop.h"
#include "daemon/moonlight/moonlight.h"
#include "daemon/output/outputs.h"
#include "daemon/output/path_check.h"
#include "daemon/output/retired.h"
#include "daemon/services.h"
#include "daemon/stream/probe.h"
#include "daemon/stream/streams.h"
#include "daemon/stream/supervisor.h"
#include "daemon/web/web.h"

struct daemon {
    struct host host; // first, so that its callbacks find the rest
    const struct config_origin *origin;
    struct services services;
    char pipewire_socket[sizeof((struct capture_target){0}.socket)];

    // A reload tries the new recording path and video settings before it applies them. If either
    // fails, the old settings stay.
    struct config next_config;
    struct path_check *path_check;
    struct probe probe;
    struct error reload_error; // empty: the last reload went well
};

static json_t *describe(struct host *host)
{
    struct daemon *daemon = (struct daemon *)host;
    unsigned inhibited = inhibitor_granted(host->state.inhibitor);
    const struct json_field fields[] = {
        {"viewers", clients_to_json(host->clients)},
        {"sound", json_from_text(audio_detail(host->audio))},
        {"inhibited", json_pack("{sb sb}", "idle", inhibited & INHIBIT_IDLE, "sleep",
                                inhibited & INHIBIT_SLEEP)},
        {"reloading", json_boolean(daemon->path_check || daemon->probe.engine)},
        {"reload_error", json_text_or_null(daemon->reload_error.text)},
    };
    json_t *status = json_pack("{ss so}", "state", state_name(&host->state), "detail",
                               json_from_text(host->state.detail));
    streams_describe(host->streams, status);
    services_describe(&daemon->services, status);
    return json_add_fields(status, fields, ARRAY_SIZE(fields));
}

static json_t *describe_pairing(struct host *host)
{
    return moonlight_pairing(((struct daemon *)host)->services.of[SERVICE_MOONLIGHT]);
}

static bool give_pin(struct host *host, const char *pin, struct error *error)
{
    return moonlight_give_pin(((struct daemon *)host)->services.of[SERVICE_MOONLIGHT],
                              &(struct pin_entry){pin, "", ""}, error);
}

static json_t *record(struct host *host, const json_t *request, struct error *error)
{
    return outputs_record(((struct daemon *)host)->services.of[SERVICE_OUTPUTS], request, error);
}

static json_t *describe_recorder(struct host *host)
{
    return outputs_recorder_state(((struct daemon *)host)->services.of[SERVICE_OUTPUTS]);
}

static void on_service_ended(struct host *host, bool failed)
{
    if (!services_any_active(&((struct daemon *)host)->services))
        supervisor_quit(host->supervisor, failed ? EXIT_FAILURE : EXIT_SUCCESS);
}

static void on_state_changed(void *data)
{
    clients_tell_state(((struct host *)data)->clients);
}

// Sound comes from the same PipeWire as the picture.
static void follow_sound(struct daemon *daemon)
{
    struct host *host = &daemon->host;
    audio_set_microphone(host->audio, host->config.audio_microphone);
    audio_set_source(host->audio, host->config.audio_source,
                     supervisor_source(host->supervisor) ? daemon->pipewire_socket : NULL);
}

static void on_desktop_ready(void *data, const char *source, const struct capture_target *target)
{
    struct daemon *daemon = data;
    daemon->host.awaits_desktop = false;
    streams_set_target(daemon->host.streams, source, target);
    TEXT_COPY(daemon->pipewire_socket, target->socket);
    follow_sound(daemon);
}

static void on_desktop_waiting(void *data, const char *reason)
{
    struct daemon *daemon = data;
    daemon->host.awaits_desktop = false;
    streams_set_target(daemon->host.streams, NULL, NULL);
    follow_sound(daemon);
    if (state_set(&daemon->host.state, 0, STATE_WAITING, reason))
        log_info("%s", reason);
}

static void on_monitor_opened(void *data, const char *source, const struct capture_target *target)
{
    streams_set_further_target(((struct host *)data)->streams, source, target);
}

static void on_desktop_connection(void *data, int fd)
{
    supervisor_send(((struct host *)data)->supervisor, &(struct command){COMMAND_CONNECTION}, fd);
}

// Asks the desktop for input and the clipboard only if some protocol is set to use them.
static void want_controls(struct host *host)
{
    const struct config *config = &host->config;
    bool has_web = config->listen.host[0];
    bool moonlight_input = config->moonlight_listen.host[0] && config->moonlight_input;
    desktop_set_wanted(host->desktop, (has_web && config->input) || moonlight_input,
                       has_web && config->clipboard);
}

static void restart_session(struct daemon *daemon)
{
    on_desktop_waiting(daemon, "asking the desktop again");
    daemon->host.awaits_desktop = true;
    desktop_restart(daemon->host.desktop);
}

// Only the parts whose settings have changed are restarted.
static bool apply_config(struct daemon *daemon, const struct config *config, struct error *error)
{
    struct host *host = &daemon->host;
    if (!services_configure(&daemon->services, config, &host->config, error))
        return false;
    unsigned effects = config_compare(&host->config, config);
    host->config = *config;
    want_controls(host);
    if ((effects & EFFECT_SESSION) || desktop_wants_restart(host->desktop))
        restart_session(daemon);
    follow_sound(daemon);
    clients_reconfigure(host->clients);
    streams_reconfigure(host->streams, effects);
    return true;
}

// `refusal` is NULL if nothing speaks against the new settings so far.
static void conclude_reload(struct daemon *daemon, const char *refusal)
{
    struct error error;
    if (supervisor_is_quitting(daemon->host.supervisor))
        return;
    if (!refusal && !apply_config(daemon, &daemon->next_config, &error))
        refusal = error.text;
    if (refusal)
        log_error("the old settings stay: %s", refusal);
    else
        log_info("reloaded the settings");
    TEXT_COPY(daemon->reload_error.text, refusal ? refusal : "");
    sd_notify(0, "READY=1");
}

static void on_probed(void *data, const struct pick_report *pick, const char *reason)
{
    conclude_reload(data, pick ? NULL : reason);
}

static void on_path_checked(void *data, const char *refusal)
{
    struct daemon *daemon = data;
    struct host *host = &daemon->host;
    unsigned effects = config_compare(&host->config, &daemon->next_config);
    daemon->path_check = NULL;
    if (!refusal && (effects & (EFFECT_ENGINE | EFFECT_STREAM)))
        probe_start(&daemon->probe, &daemon->next_config, host->instance,
                    effects & EFFECT_SESSION ? NULL : supervisor_offer(host->supervisor));
    else
        conclude_reload(daemon, refusal);
}

static void cancel_reload(struct daemon *daemon)
{
    path_check_cancel(daemon->path_check);
    daemon->path_check = NULL;
    probe_cancel(&daemon->probe);
}

// Cancels a reload that is still under way.
static void reload(struct daemon *daemon)
{
    struct host *host = &daemon->host;
    struct error error;
    if (supervisor_is_quitting(host->supervisor))
        return;
    cancel_reload(daemon);
    sd_notifyf(0, "RELOADING=1\nMONOTONIC_USEC=%" PRId64, clock_now() / MICROSECOND);
    if (!config_load(&daemon->next_config, daemon->origin, &error)) {
        conclude_reload(daemon, error.text);
        return;
    }
    const char *path = daemon->next_config.record_path;
    if (path[0] && strcmp(path, host->config.record_path) != 0)
        daemon->path_check = path_check_start(host->loop, path, on_path_checked, daemon);
    if (!daemon->path_check)
        on_path_checked(daemon, NULL);
}

static bool obey(struct daemon *daemon, const char *command, int bitrate, struct error *error)
{
    struct host *host = &daemon->host;
    const char *source = supervisor_source(host->supervisor);
    if (strcmp(command, "keyframe") == 0) {
        streams_force_keyframes(host->streams);
    } else if (strcmp(command, "bitrate") == 0 && bitrate >= BITRATE_MIN &&
               bitrate <= BITRATE_MAX) {
        host->config.bitrate = bitrate;
        streams_update_paces(host->streams);
    } else if (strcmp(command, "reload") == 0) {
        reload(daemon);
    } else if (strcmp(command, "forget") == 0) {
        if (!source || strcmp(source, "portal") == 0)
            restart_session(daemon);
        return desktop_forget_permission(host->instance, error);
    } else if (strcmp(command, "status") != 0) {
        return fail(error, "the daemon does not understand this request");
    }
    return true;
}

static json_t *on_request(void *data, const json_t *request, struct error *error)
{
    struct daemon *daemon = data;
    void *web = daemon->services.of[SERVICE_WEB];
    void *moonlight = daemon->services.of[SERVICE_MOONLIGHT];
    const char *command = "", *pin = "", *name = "", *from = "";
    int bitrate = 0;
    json_unpack((json_t *)request, "{ss s?i s?s s?s s?s}", "command", &command, "bitrate", &bitrate,
                "pin", &pin, "name", &name, "from", &from);
    if (strcmp(command, "link") == 0)
        return web_give_link(web, request, error);
    if (strcmp(command, "pair") == 0)
        return moonlight_give_pin(moonlight, &(struct pin_entry){pin, name, from}, error)
                   ? describe(&daemon->host)
                   : NULL;
    if (strcmp(command, "record") == 0)
        return record(&daemon->host, request, error);
    if (strcmp(command, "clients") == 0)
        return clients_list_devices(daemon->host.clients, error);
    if (strcmp(command, "revoke") == 0)
        return web_revoke(web, name, error) ? json_object() : NULL;
    return obey(daemon, command, bitrate, error) ? describe(&daemon->host) : NULL;
}

static int on_signal(UNUSED sd_event_source *source, const struct signalfd_siginfo *signal,
                     void *data)
{
    struct daemon *daemon = data;
    if (signal->ssi_signo == SIGHUP)
        reload(daemon);
    else
        supervisor_quit(daemon->host.supervisor, EXIT_SUCCESS);
    return 0;
}

static void create_parts(struct daemon *daemon)
{
    static const struct desktop_events events = {
        .ready = on_desktop_ready,
        .waiting = on_desktop_waiting,
        .connection = on_desktop_connection,
        .opened = on_monitor_opened,
        .monitors_changed = on_state_changed,
    };
    struct host *host = &daemon->host;
    daemon->probe = (struct probe){host->loop, on_probed, .data = daemon};
    host->desktop = desktop_create(host->loop, &host->config, host->instance, &events, daemon);
    want_controls(host);
    host->audio = audio_create(host->loop);
    host->streams = streams_create(host);
    host->clients = clients_create(host);
    host->state = (struct state){host->loop, host->desktop, on_state_changed, .data = host};
    state_init(&host->state);
    services_init(&daemon->services, host);
}

static void destroy_parts(struct daemon *daemon)
{
    struct host *host = &daemon->host;
    cancel_reload(daemon);
    state_finish(&host->state);
    services_finish(&daemon->services);
    clients_destroy(host->clients);
    streams_destroy(host->streams);
    audio_destroy(host->audio);
    desktop_destroy(host->desktop);
}

// Returns the exit code.
static int run(struct daemon *daemon)
{
    struct error error;
    int exit_code = EXIT_FAILURE;
    create_parts(daemon);
    follow_sound(daemon);
    if (services_configure(&daemon->services, &daemon->host.config, NULL, &error)) {
        sd_notify(0, "READY=1");
        exit_code = sd_event_loop(daemon->host.loop) ? EXIT_FAILURE : EXIT_SUCCESS;
    } else {
        log_error("%s", error.text);
    }
    destroy_parts(daemon);
    return exit_code;
}

int daemon_main(const struct config *config, const struct config_origin *origin)
{
    struct daemon *daemon = NEW(struct daemon);
    struct host *host = &daemon->host;
    *host = (struct host){.instance = origin->instance,
                          .config = *config,
                          .awaits_desktop = true,
                          .status = describe,
                          .pairing = describe_pairing,
                          .give_pin = give_pin,
                          .record = record,
                          .recorder_state = describe_recorder,
                          .service_ended = on_service_ended};
    daemon->origin = origin;
    log_set_field(LOG_INSTANCE, origin->instance);
    struct error error;
    struct control *control = NULL;
    if (loop_create(&host->loop, on_signal, daemon, &error))
        control = control_create(host->loop, origin->instance, on_request, daemon, &error);
    if (!control)
        log_error("%s", error.text);
    int exit_code = control ? run(daemon) : EXIT_FAILURE;
    control_destroy(control);
    sd_event_unref(host->loop);
    free(daemon);
    return retired_outputs_finish() ? exit_code : EXIT_FAILURE;
}
