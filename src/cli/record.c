// The commands that start and stop a recording, and save a replay or a screenshot.
#include <errno.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>

#include "base/home.h"
#include "base/io.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/cli.h"
#include "config/destinations.h"
#include "config/url.h"
#include "daemon/control.h"
#include "daemon/output/recording_file.h"

#define POLL_INTERVAL (10 * MILLISECOND)

typedef bool name_check(const char *typed, struct error *error);

static bool names_recording(const char *typed, struct error *error)
{
    struct config scratch;
    if (!is_url(typed) && !container_of(typed))
        return destination_list_endings("expected a folder, or a name that", error);
    return config_set(&scratch, "record", "path", typed, error);
}

static bool names_png(const char *typed, struct error *error)
{
    const char *ending = strrchr(typed, '.');
    return (ending && strcasecmp(ending, ".png") == 0) ||
           fail(error, "expected a name that ends in .png, a folder, or -");
}

static bool folder_exists(const char *path)
{
    struct stat found;
    return stat(path, &found) == 0 && S_ISDIR(found.st_mode);
}

// A % in the name of a folder that exists is none of strftime's fields.
static void quote_existing_folders(char pattern[PATH_MAX], const char *path)
{
    char folder[PATH_MAX];
    TEXT_COPY(folder, path);
    for (char *slash; !folder_exists(folder) && (slash = strrchr(folder, '/'));)
        *slash = '\0';
    recording_path_quote(pattern, folder);
    text_append(pattern, PATH_MAX, "%s", path + strlen(folder));
}

// The daemon has a working folder of its own. A folder's path ends in a slash.
static bool locate(char pattern[PATH_MAX], const char *asked, name_check *check,
                   struct error *error)
{
    char typed[PATH_MAX], path[PATH_MAX] = "";
    // A hotkey's command may pass through no shell.
    if (!home_expand(typed, strcmp(asked, "~") == 0 ? "~/" : asked))
        return fail(error, "the path is too long, or ~ is unknown");
    bool is_folder = folder_exists(typed) || (*typed && typed[strlen(typed) - 1] == '/');
    if (strcmp(typed, "-") == 0 || is_one_of("none", typed) || !*typed)
        return fail(error, "expected a file or a folder");
    if (!is_folder && !check(typed, error))
        return false;
    if (typed[0] != '/') {
        if (!getcwd(path, sizeof path))
            return fail(error, "cannot tell the working folder: %s", strerror(errno));
        text_append(path, PATH_MAX, "/");
    }
    if (strcmp(typed, ".") != 0)
        text_append(path, PATH_MAX, "%s", typed);
    if (is_folder && path[strlen(path) - 1] != '/')
        text_append(path, PATH_MAX, "/");
    quote_existing_folders(pattern, path);
    json_auto_t *as_json = json_string(pattern);
    return as_json || fail(error, "expected a path in UTF-8");
}

// Waits for the outcome, and puts the file's path in the place of the one that was asked for.
static bool ask_recorder(const char *instance, const char *action, char path[PATH_MAX],
                         struct error *error)
{
    const struct timespec pause = clock_timespec(POLL_INTERVAL);
    json_t *request = json_pack("{ss ss ss}", "command", "record", "action", action, "path", path);
    for (;; nanosleep(&pause, NULL)) {
        json_auto_t *reply = control_ask(instance, request, error);
        const char *file = json_string_value(json_object_get(reply, "path"));
        if (file)
            text_copy(path, PATH_MAX, file);
        if (!reply || file)
            return reply != NULL;
        request = json_pack("{ss sO}", "command", "record", "job", json_object_get(reply, "job"));
    }
}

static int complain(const struct error *error, int exit_code)
{
    log_error("%s", error->text);
    return exit_code;
}

static int save(const struct invocation *invocation, const char *action, name_check *check)
{
    char path[PATH_MAX] = "";
    struct error error;
    if (invocation->path && !locate(path, invocation->path, check, &error))
        return complain(&error, EXIT_USAGE);
    if (!ask_recorder(invocation->instance, action, path, &error))
        return complain(&error, EXIT_FAILURE);
    puts(path);
    return EXIT_SUCCESS;
}

int command_record(const struct invocation *invocation)
{
    const char *action = invocation->operand;
    if (strcmp(action, "start") == 0 || (strcmp(action, "stop") == 0 && !invocation->path))
        return save(invocation, action, names_recording);
    log_error("expected punktd record start [PATH], or punktd record stop");
    return EXIT_USAGE;
}

int command_replay(const struct invocation *invocation)
{
    return save(invocation, "replay", names_recording);
}

static bool print_and_remove(const char *path, struct error *error)
{
    char bytes[64 << 10];
    CLEANUP(close_fd) int file = open(path, O_RDONLY | O_CLOEXEC);
    unlink(path);
    if (file < 0)
        return fail(error, "cannot read %.600s: %s", path, strerror(errno));
    for (ssize_t size; (size = read(file, bytes, sizeof bytes)) != 0;) {
        if (size < 0 || !write_all(STDOUT_FILENO, bytes, size))
            return fail(error, "cannot write to standard output: %s", strerror(errno));
    }
    return true;
}

int command_screenshot(const struct invocation *invocation)
{
    char path[PATH_MAX] = "-";
    struct error error = {"that would write a PNG to a terminal: pipe it to a program or a file"};
    if (!invocation->path || strcmp(invocation->path, path) != 0)
        return save(invocation, "screenshot", names_png);
    if (isatty(STDOUT_FILENO))
        return complain(&error, EXIT_USAGE);
    return ask_recorder(invocation->instance, "screenshot", path, &error) &&
                   print_and_remove(path, &error)
               ? EXIT_SUCCESS
               : complain(&error, EXIT_FAILURE);
}
