// The commands that start and stop a recording, and save a replay.
#include <errno.h>
#include <sys/stat.h>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/cli.h"
#include "config/values.h"
#include "daemon/control.h"
#include "daemon/output/recording_file.h"

#define POLL_INTERVAL (10 * MILLISECOND)

// The daemon has a working folder of its own. A folder's path ends in a slash.
static bool locate(char path[PATH_MAX], const char *typed, struct error *error)
{
    struct stat found;
    struct config scratch;
    char here[PATH_MAX];
    bool is_folder = stat(typed, &found) == 0 && S_ISDIR(found.st_mode);
    is_folder |= *typed && typed[strlen(typed) - 1] == '/';
    if (strcmp(typed, "-") == 0 || is_one_of("none", typed) || !*typed)
        return fail(error, "expected a file or a folder");
    if (!is_folder && !config_set(&scratch, "record", "path", typed, error))
        return false;
    path[0] = '\0';
    if (typed[0] != '/' && strncmp(typed, "~/", 2) != 0) {
        if (!getcwd(here, sizeof here))
            return fail(error, "cannot tell the working folder: %s", strerror(errno));
        recording_path_quote(path, here);
        text_append(path, PATH_MAX, "/");
    }
    if (strcmp(typed, ".") != 0)
        text_append(path, PATH_MAX, "%s", typed);
    if (is_folder && path[strlen(path) - 1] != '/')
        text_append(path, PATH_MAX, "/");
    json_auto_t *as_json = json_string(path);
    return as_json || fail(error, "expected a path in UTF-8");
}

static int record(const struct invocation *invocation, const char *action, const char *typed)
{
    const struct timespec pause = clock_timespec(POLL_INTERVAL);
    char path[PATH_MAX] = "";
    struct error error;
    if (typed && !locate(path, typed, &error)) {
        log_error("%s", error.text);
        return EXIT_USAGE;
    }
    json_t *request = json_pack("{ss ss ss}", "command", "record", "action", action, "path", path);
    for (;; nanosleep(&pause, NULL)) {
        json_auto_t *reply = control_ask(invocation->instance, request, &error);
        const char *file = json_string_value(json_object_get(reply, "path"));
        if (!reply)
            log_error("%s", error.text);
        else if (file)
            puts(file);
        if (!reply || file)
            return reply ? EXIT_SUCCESS : EXIT_FAILURE;
        request = json_pack("{ss sO}", "command", "record", "job", json_object_get(reply, "job"));
    }
}

int command_record(const struct invocation *invocation)
{
    const char *action = invocation->operand;
    if (strcmp(action, "start") == 0 || (strcmp(action, "stop") == 0 && !invocation->path))
        return record(invocation, action, invocation->path);
    log_error("expected punktd record start [PATH], or punktd record stop");
    return EXIT_USAGE;
}

int command_replay(const struct invocation *invocation)
{
    return record(invocation, "replay", invocation->path);
}
