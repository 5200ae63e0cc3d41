// The commands that tell the running daemon to do one thing.
#include "base/clock.h"
#include "base/log.h"
#include "cli/cli.h"
#include "daemon/control.h"
#include "daemon/desktop/desktop.h"

json_t *ask_daemon(const struct invocation *invocation, json_t *request)
{
    struct error error;
    json_t *reply = control_ask(invocation->instance, request, &error);
    if (!reply)
        log_error("%s", error.text);
    return reply;
}

int command_keyframe(const struct invocation *invocation)
{
    json_auto_t *reply = ask_daemon(invocation, json_pack("{ss}", "command", "keyframe"));
    return reply ? EXIT_SUCCESS : EXIT_FAILURE;
}

int command_bitrate(const struct invocation *invocation)
{
    struct config config;
    struct error error;
    if (!config_set(&config, "video", "bitrate", invocation->operand, &error)) {
        log_error("%s", error.text);
        return EXIT_USAGE;
    }
    json_auto_t *reply = ask_daemon(
        invocation, json_pack("{ss si}", "command", "bitrate", "bitrate", config.bitrate));
    return reply ? EXIT_SUCCESS : EXIT_FAILURE;
}

// The daemon may have to try the new settings first, so the outcome is waited for.
int command_reload(const struct invocation *invocation)
{
    json_auto_t *status = ask_daemon(invocation, json_pack("{ss}", "command", "reload"));
    while (json_is_true(json_object_get(status, "reloading"))) {
        usleep(20 * MILLISECOND / MICROSECOND);
        json_decref(status);
        status = ask_daemon(invocation, json_pack("{ss}", "command", "status"));
    }
    const char *refusal = json_string_value(json_object_get(status, "reload_error"));
    if (refusal)
        log_error("the old settings stay: %s", refusal);
    return refusal ? EXIT_USAGE : status ? EXIT_SUCCESS : EXIT_FAILURE;
}

// A daemon that runs also gives up its session, and may keep its token elsewhere than this shell.
int command_forget(const struct invocation *invocation)
{
    const char *instance = invocation->instance;
    struct error error;
    json_auto_t *reply = control_ask(instance, json_pack("{ss}", "command", "forget"), &error);
    if (reply || desktop_forget_permission(instance, &error))
        return EXIT_SUCCESS;
    log_error("%s", error.text);
    return EXIT_FAILURE;
}
