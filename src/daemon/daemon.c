#include "daemon/daemon.h"

#include <errno.h>
#include <signal.h>
#include <systemd/sd-daemon.h>

#include "base/limits.h"
#include "base/log.h"
#include "base/timer.h"
#include "daemon/control.h"
#include "daemon/supervisor.h"
#include "desktop/desktop.h"
#include "output/output.h"

#define OUTPUT_CHECK_INTERVAL (200 * MILLISECOND)
// Keyframes are large, and every consumer gets them.
#define CATCH_UP_INTERVAL SECOND

struct daemon {
    const struct config *config;
    sd_event *loop;
    struct status status;
    struct control *control;
    struct output *output; // NULL: nothing consumes the picture
    struct supervisor *supervisor;
    struct desktop *desktop;
    struct timer output_check;
    int64_t last_catch_up;
    bool quitting;
    int exit_code;
};

static void set_state(struct daemon *daemon, enum state state, const char *detail)
{
    if (status_set_state(&daemon->status, state, detail))
        log_info("%s", detail);
}

// The loop ends once the engine has handed over its last packets.
static void quit(struct daemon *daemon, int exit_code)
{
    if (daemon->quitting)
        return;
    daemon->quitting = true;
    daemon->exit_code = exit_code;
    sd_notify(0, "STOPPING=1");
    supervisor_want_engine(daemon->supervisor, false);
}

static void on_engine_stopped(void *data)
{
    struct daemon *daemon = data;
    if (daemon->quitting)
        sd_event_exit(daemon->loop, 0);
    else
        set_state(daemon, STATE_IDLE, "idle: nothing consumes the picture; set [record] path");
}

static void on_fatal(void *data, const char *reason)
{
    log_error("%s", reason);
    quit(data, EXIT_FAILURE);
}

static void on_packet(void *data, const uint8_t *bytes, size_t size, bool keyframe)
{
    struct daemon *daemon = data;
    if (!daemon->output) {
        // The monitor exists and the encoder works. Without an engine the GPU is left in peace.
        supervisor_want_engine(daemon->supervisor, false);
        return;
    }
    daemon->status.counts.dropped += !output_write(daemon->output, bytes, size, keyframe);
    if (keyframe) {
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

static void on_target_lost(void *data)
{
    struct daemon *daemon = data;
    supervisor_set_target(daemon->supervisor, NULL);
    desktop_retry(daemon->desktop);
}

static void on_desktop_ready(void *data, const struct capture_target *target)
{
    struct daemon *daemon = data;
    supervisor_set_target(daemon->supervisor, target);
    if (!daemon->quitting)
        supervisor_want_engine(daemon->supervisor, true);
}

static void on_desktop_waiting(void *data, const char *reason)
{
    struct daemon *daemon = data;
    supervisor_set_target(daemon->supervisor, NULL);
    set_state(daemon, STATE_WAITING, reason);
}

static void check_output(void *data)
{
    struct daemon *daemon = data;
    int failure = output_failure(daemon->output);
    if (failure == EPIPE) {
        log_info("the reader has closed the pipe");
        quit(daemon, EXIT_SUCCESS);
        return;
    }
    if (failure) {
        log_error("cannot write to %s: %s", output_path(daemon->output), strerror(failure));
        quit(daemon, EXIT_FAILURE);
        return;
    }
    if (output_wants_keyframe(daemon->output) &&
        clock_now() - daemon->last_catch_up >= CATCH_UP_INTERVAL) {
        daemon->last_catch_up = clock_now();
        supervisor_request_keyframe(daemon->supervisor);
    }
    timer_start(&daemon->output_check, OUTPUT_CHECK_INTERVAL);
}

static json_t *on_command(void *data, const json_t *request, struct error *error)
{
    struct daemon *daemon = data;
    const char *command = "";
    int bitrate = 0;
    json_unpack((json_t *)request, "{ss s?i}", "command", &command, "bitrate", &bitrate);
    if (strcmp(command, "keyframe") == 0) {
        supervisor_request_keyframe(daemon->supervisor);
    } else if (strcmp(command, "bitrate") == 0 && bitrate >= BITRATE_MIN &&
               bitrate <= BITRATE_MAX) {
        supervisor_set_bitrate(daemon->supervisor, bitrate);
    } else if (strcmp(command, "status") != 0) {
        error_set(error, "the daemon does not understand this request");
        return NULL;
    }
    return status_to_json(&daemon->status);
}

static int on_signal(UNUSED sd_event_source *source, UNUSED const struct signalfd_siginfo *signal,
                     void *data)
{
    quit(data, EXIT_SUCCESS);
    return 0;
}

// Before any thread starts, so that all of them leave these signals to the loop.
static bool create_loop(struct daemon *daemon, struct error *error)
{
    static const int stopping[] = {SIGTERM, SIGINT, SIGHUP};
    sigset_t blocked;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGCHLD);
    for (size_t i = 0; i < ARRAY_SIZE(stopping); i++)
        sigaddset(&blocked, stopping[i]);
    sigprocmask(SIG_BLOCK, &blocked, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    int result = sd_event_new(&daemon->loop);
    for (size_t i = 0; i < ARRAY_SIZE(stopping) && result >= 0; i++)
        result = sd_event_add_signal(daemon->loop, NULL, stopping[i], on_signal, daemon);
    return result >= 0 || fail(error, "cannot make the event loop: %s", strerror(-result));
}

static bool start_recording(struct daemon *daemon, struct error *error)
{
    daemon->output = output_create(daemon->config->record_path, error);
    if (!daemon->output)
        return false;
    const char *path = daemon->status.recording = output_path(daemon->output);
    log_info("recording to %s", strcmp(path, "-") == 0 ? "standard output" : path);
    timer_init(&daemon->output_check, daemon->loop, check_output, daemon);
    timer_start(&daemon->output_check, OUTPUT_CHECK_INTERVAL);
    return true;
}

static bool start(struct daemon *daemon, const char *instance, struct error *error)
{
    static const struct supervisor_events supervisor_events = {
        on_packet, on_engine_waiting, on_target_lost, on_fatal, on_engine_stopped};
    static const struct desktop_events desktop_events = {on_desktop_ready, on_desktop_waiting};
    if (!create_loop(daemon, error))
        return false;
    daemon->control = control_create(daemon->loop, instance, on_command, daemon, error);
    if (!daemon->control || (daemon->config->record_path[0] && !start_recording(daemon, error)))
        return false;

    status_set_state(&daemon->status, STATE_WAITING, "starting");
    daemon->supervisor = supervisor_create(daemon->loop, daemon->config, &daemon->status,
                                           &supervisor_events, daemon);
    daemon->desktop = desktop_create(daemon->loop, daemon->config, &desktop_events, daemon);
    // Without waiting for the desktop: an encoder that cannot work should be heard of at once.
    supervisor_want_engine(daemon->supervisor, true);
    return true;
}

int daemon_main(const struct config *config, const char *instance)
{
    struct daemon *daemon = NEW(struct daemon);
    daemon->config = config;
    daemon->exit_code = EXIT_FAILURE;
    struct error error;
    if (start(daemon, instance, &error)) {
        sd_notify(0, "READY=1");
        sd_event_loop(daemon->loop);
    } else {
        log_error("%s", error.text);
    }

    int exit_code = daemon->exit_code;
    supervisor_destroy(daemon->supervisor);
    desktop_destroy(daemon->desktop);
    timer_finish(&daemon->output_check);
    output_destroy(daemon->output);
    control_destroy(daemon->control);
    sd_event_unref(daemon->loop);
    free(daemon);
    return exit_code;
}
